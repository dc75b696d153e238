// The host's side of graft_setup: it collects what `create` and `build` declare.
#pragma once

#include <functional>

#include "abi/map.h"
#include "abi/structure.h"
#include "config/config.h"
#include "tensor/variable.h"
#include "weights/weights.h"

namespace graft::core {

/// Loads the model of another run or checkpoint, frozen, and returns its methods.
using ModelOpener = std::function<Map(const fs::path&)>;

}  // namespace graft::core

struct graft_setup {
  enum class Hook : uint8_t { none, create, build };

  graft::core::Section options;
  /// Only a model has one, and only a model may declare a structure.
  std::optional<graft::core::Section> sample_options;
  Hook running = Hook::none;

  graft::core::Structure structure;
  graft::core::Map methods;
  std::vector<graft::core::Variable> variables;
  std::vector<graft::core::Variable> transients;  ///< Those with GRAFT_STATE_TRANSIENT.
  std::set<std::string> variable_names;

  graft::core::Arrays kept_files;
  /// Those of the checkpoint that is being opened, while `build` runs.
  graft::core::Arrays earlier_files;

  graft::core::ModelOpener open_model;
  /// The options' values, which the instance borrows.
  std::vector<graft::core::Value> lent;
};

namespace graft::core {

/// An option's value, as a plugin receives it.
Value option_value(const Option& option, const Json& value);

/// The model's tensors in a weights file, under their own names.
Arrays without_prefix(const Weights& weights);

}  // namespace graft::core
