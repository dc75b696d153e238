// The host's side of graft_context: what one hook is told, and where its results go.
#pragma once

#include <functional>
#include <set>

#include "abi/map.h"
#include "abi/structure.h"
#include "base/random.h"
#include "runtime/sync_batch_norm.h"
#include "tensor/artefact.h"

namespace graft::core {

/// A value on its way to the log, still on the device.
struct Metric {
  std::string name;
  Tensor value;        ///< A float32 scalar; with GRAFT_METRIC_TOTAL, float64 of any shape.
  double weight = 1;   ///< The share of the samples that it was measured on.
  uint32_t flags = 0;  ///< GRAFT_METRIC_* bits.
};

/// The caller fills in what applies. A service that it leaves empty does nothing, or is an error
/// where the plugin would otherwise lose something.
struct Call : graft_context {
  Call()
      : graft_context{.struct_size = sizeof(graft_context),
                      .world_size = 1,
                      .phase = "",
                      .share = 1,
                      .input_name = ""} {
    batch = carried = empty.get();
  }

  /// What `batch` and `carried` point to until the caller sets them.
  std::shared_ptr<Map> empty = std::make_shared<Map>();

  /// The random key of the named draws. `first_sample` counts among all samples that share it.
  Key draws{0};
  /// In a training step it stands in for `draws`, since a replay needs the key of its own step.
  std::function<Key()> draws_of_pass;
  /// Fixed tensors that replace the random draws of the same names.
  const Map* given_draws = nullptr;
  /// Is told the name of each that is used.
  std::function<void(const std::string&)> on_given_draw;

  /// Set in `forward` only.
  const Structure* structure = nullptr;
  std::set<std::string> wanted;
  std::map<std::string, Map> slots;
  /// The slots that are wanted whether or not a term reads them. They are left here.
  std::map<std::string, Map> kept_slots;

  std::string metric_prefix;
  std::vector<Metric>* metrics = nullptr;

  std::function<void(const std::string& name, const Tensor& tensor)> on_output;
  std::function<void(const Artefact& artefact)> on_artefact;
  std::function<void(const Tensor& tensor, uint32_t reduction)> on_all_reduce;
  SumOverRanks sum_over_ranks;
  /// With `sum_over_ranks`: the samples that the ranks before this one have in this call, and that all have.
  int64_t gathered_before = 0;
  int64_t gathered_size = 0;
  /// Runs `action` with the network's moving average in the place of its parameters.
  std::function<void(const std::string& network, const std::function<void()>& action)> with_average;
  std::function<void(int64_t done, int64_t total)> on_progress;
  std::function<const Map&()> input;
};

/// The Call behind a plugin's context. Inside a region that is an Error.
Call& call_of(graft_context* context);

/// Whether a classification slot has the operands of the linear layer that would give its logits.
bool has_factors(const Map& fields);

/// Checks that a slot of a standard kind has its fields, and that their shapes agree.
void check_slot(const Slot& slot, const Map& fields);

}  // namespace graft::core
