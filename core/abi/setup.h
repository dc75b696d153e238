// The host's side of graft_setup: it collects what `create` and `build` declare.
#pragma once

#include <functional>

#include "abi/map.h"
#include "abi/structure.h"
#include "config/config.h"
#include "tensor/variable.h"
#include "weights/weights.h"

namespace graft::core {

/// Each gives the methods of a frozen model.
struct ModelOpener {
  /// That of another run or checkpoint.
  std::function<Map(const fs::path&)> open;
  /// A new one, from the keys of a `model` section and a description of data.
  std::function<Map(const Json& options, const Json& data)> create;
};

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

  graft::core::ModelOpener models;
  /// Only a schedule may have GRAFT_OPTION_LENGTH options. These are their values.
  bool takes_lengths = false;
  std::map<std::string, graft::core::Length> lengths;
  /// The options' values, which the instance borrows.
  std::vector<graft::core::Value> lent;
};

namespace graft::core {

/// An option's value, as a plugin receives it.
Value option_value(const Option& option, const Json& value);

/// The model's tensors in a weights file, under their own names.
Arrays without_prefix(const Weights& weights);

}  // namespace graft::core
