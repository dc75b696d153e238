#include "abi/setup.h"

#include <cmath>
#include <ranges>

#include "abi/boundary.h"
#include "abi/host_table.h"
#include "abi/zip_files.h"
#include "base/system.h"
#include "runtime/modes.h"
#include "weights/weights.h"

namespace graft::core {
namespace {

using Hook = graft_setup::Hook;
using Type = Option::Type;

graft_setup& during(Hook hook, graft_setup* setup, const char* function) {
  if (given(setup, "the setup")->running != hook)
    throw Error(function, " may be called only in ", hook == Hook::create ? "create" : "build");
  return *setup;
}

Structure& structure_of(graft_setup* setup, const char* function) {
  if (!during(Hook::create, setup, function).sample_options) throw Error(function, " is for models only");
  return setup->structure;
}

Option to_option(const graft_option& theirs) {
  Option option{.name = given(theirs.name, "the option's name"),
                .list = theirs.kind == GRAFT_VALUE_INTS || theirs.kind == GRAFT_VALUE_FLOATS ||
                        theirs.kind == GRAFT_VALUE_STRINGS,
                .required = theirs.fallback.kind == GRAFT_VALUE_DEFAULT,
                .choices = read_strings(theirs.choices),
                .help = read_string(theirs.help)};
  if (theirs.kind == GRAFT_VALUE_BOOL) {
    option.type = Type::flag;
  } else if (theirs.kind == GRAFT_VALUE_INT || theirs.kind == GRAFT_VALUE_INTS) {
    option.type = Type::integer;
  } else if (theirs.kind == GRAFT_VALUE_FLOAT || theirs.kind == GRAFT_VALUE_FLOATS) {
    option.type = Type::real;
  } else if (theirs.kind == GRAFT_VALUE_STRING || theirs.kind == GRAFT_VALUE_STRINGS) {
    option.type = (theirs.flags & GRAFT_OPTION_PATH) != 0 ? Type::path : Type::text;
  } else {
    throw Error("the option '", option.name, "' cannot be ", kind_name(theirs.kind));
  }
  if (theirs.min != 0 || theirs.max != 0) {
    option.range = {theirs.min, theirs.max, (theirs.flags & GRAFT_OPTION_ABOVE_MIN) != 0,
                    (theirs.flags & GRAFT_OPTION_BELOW_MAX) != 0};
  }
  // The default must pass the checks that the resolved config will meet when it is read again.
  if (const Json fallback = json_of(theirs.fallback); !fallback.is_null()) {
    option.fallback = option.parse(tree_of(fallback, "its own default"), option.name);
  }
  return option;
}

graft_value read_option(graft_setup& setup, const graft_option& theirs) {
  const Option option = to_option(theirs);
  Json value;
  if ((theirs.flags & GRAFT_OPTION_LENGTH) != 0) {
    if (!setup.takes_lengths)
      throw Error("the option '", option.name, "' is a length, and those are for schedules only");
    const std::optional<std::string> fallback =
        option.fallback.is_string() ? option.fallback.get<std::string>() : "";
    const Length length =
        setup.options.length(option.name, option.required ? std::nullopt : fallback, option.help);
    if (fallback != "" || setup.options.has(option.name)) setup.lengths[option.name] = length;
  } else if ((theirs.flags & GRAFT_OPTION_NAMES) != 0) {
    value = setup.options[option.name].names();
  } else if (theirs.scope == GRAFT_SCOPE_OWN) {
    value = setup.options.read(option);
  } else if (!setup.sample_options) {
    throw Error("the option '", option.name, "' must have GRAFT_SCOPE_OWN: other scopes are for models only");
  } else if (theirs.scope == GRAFT_SCOPE_SAMPLE) {
    value = setup.sample_options->read(option);
  } else {
    setup.structure.term_options.push_back(option);
  }
  return setup.lent.emplace_back(option_value(option, value)).view();
}

void declare_stage(Structure& structure, const graft_stage& stage) {
  structure.stages.push_back({given(stage.name, "the stage's name"),
                              std::max<int64_t>(stage.repeat, 1),
                              std::max<int64_t>(stage.every, 1),
                              {}});
}

void declare_phase(Structure& structure, const graft_phase& phase) {
  if (structure.stages.empty()) structure.stages.push_back({.name = "step"});
  structure.stages.back().phases.push_back({given(phase.name, "the phase's name"),
                                            given(phase.network, "the phase's network"),
                                            (phase.flags & GRAFT_PHASE_RETAIN_GRAPH) != 0});
}

void declare_slot(Structure& structure, const graft_slot& slot) {
  structure.slots.push_back({given(slot.name, "the slot's name"), given(slot.kind, "the slot's kind"),
                             read_string(slot.phase), read_string(slot.help)});
}

void declare_default(Structure& structure, const std::string& key, const std::string& yaml) {
  if (!key.starts_with("losses.") && !key.starts_with("optim.") && key != "sample.count" &&
      key != "sample.fit") {
    throw Error(
        "a model can give defaults only under losses and optim and for sample.count and sample.fit, not for ",
        key);
  }
  merge(structure.defaults, nested(key, parse_yaml(yaml, "the model's defaults", fs::current_path(), false)));
}

/// Adds the name of `alias` to the variable whose tensor is `live`.
void add_tied_name(graft_setup& setup, const Variable& alias, const Tensor& live) {
  // Ties are mostly declared right after their tensor.
  const auto newest_first = std::views::reverse(setup.variables);
  const auto first = std::ranges::find_if(newest_first, [&](const Variable& variable) {
    return variable.tensor.is_same(live) && variable.network == alias.network;
  });
  if (first == newest_first.end())
    throw Error("'", alias.full_name(), "' is tied to a tensor that its network has not declared");
  first->tied_names.push_back(alias.name);
}

Tensor declare_state(graft_setup& setup, const graft_state& state) {
  const bool is_model = setup.sample_options.has_value();
  const std::vector<std::string>& networks = setup.structure.networks;
  Variable variable{.network = state.network == nullptr ? networks.at(0) : state.network,
                    .name = given(state.name, "the tensor's name"),
                    .role = state.role,
                    .rate_scale = state.rate_scale == 0 ? 1 : state.rate_scale,
                    .flags = state.flags};
  Tensor initial = borrow(state.initial, "the tensor's initial value");
  if (std::ranges::count(networks, variable.network) == 0)
    throw Error("'", variable.network, "' is no declared network; there are: ", join(networks));
  if (!setup.variable_names.insert(variable.full_name()).second)
    throw Error("the tensor '", variable.full_name(), "' is declared twice");
  if ((state.flags & GRAFT_STATE_TIED) != 0) {
    add_tied_name(setup, variable, initial);
    return initial;
  }
  variable.declared_type = initial.scalar_type();
  if ((state.flags & GRAFT_STATE_MASTER) != 0 && initial.is_floating_point())
    initial = initial.to(at::kFloat);
  if (state.role > GRAFT_ROLE_BUFFER) throw Error(state.role, " is no GRAFT_ROLE_* code");
  if (!std::isfinite(state.rate_scale))
    throw Error("'", variable.full_name(), "' has a rate scale of ", state.rate_scale);
  const bool transient = (state.flags & GRAFT_STATE_TRANSIENT) != 0;
  if (transient && !variable.is_buffer())
    throw Error("'", variable.full_name(), "' is transient, and so must be a buffer");
  if (state.role == GRAFT_ROLE_PARAMETER && !is_model)
    throw Error("only a model has an optimizer, so '", variable.name, "' must be frozen or a buffer");
  if (state.role == GRAFT_ROLE_PARAMETER && initial.scalar_type() != at::kFloat) {
    throw Error("the parameter '", variable.full_name(), "' must be float32, but it is ", summary(initial));
  }
  if (!fits_a_checkpoint(initial)) {
    throw Error("'", variable.full_name(), "' is ", summary(initial), ", which a checkpoint cannot hold");
  }

  // A dense copy: fused optimizers go wrong on tensors whose strides differ from their state's.
  variable.tensor = initial.detach().to(run_device(), initial.scalar_type(), /*non_blocking=*/false,
                                        /*copy=*/true, at::MemoryFormat::Contiguous);
  if ((state.flags & GRAFT_STATE_ADOPT) != 0) {
    if (!initial.is_leaf())
      throw Error("'", variable.full_name(), "' is a computed tensor, and cannot be adopted");
    initial.set_data(variable.tensor);
    variable.tensor = initial;
  }
  variable.tensor.set_requires_grad(state.role == GRAFT_ROLE_PARAMETER);
  return (transient ? setup.transients : setup.variables).emplace_back(std::move(variable)).tensor;
}

/// A path as it is, or for "catalog:ENTRY/FILE" the file that `graft fetch ENTRY` has checked. Unlike
/// a data set, which a config asks for by name, it is not downloaded unasked.
fs::path weights_file(const std::string& name) {
  constexpr std::string_view scheme = "catalog:";
  if (!name.starts_with(scheme)) return name;
  const std::vector<std::string> parts = split(name.substr(scheme.size()), '/');
  const auto is_plain = [](const std::string& part) { return !part.empty() && !part.starts_with('.'); };
  if (parts.size() != 2 || !std::ranges::all_of(parts, is_plain))
    throw Error("'", name, "' is not of the form catalog:ENTRY/FILE");
  const fs::path folder = fetched_folder(parts[0]);
  if (!fs::exists(fetched_mark(parts[0])) || !fs::exists(folder / parts[1]))
    throw InputError(parts[1], " has not been fetched; run `graft fetch ", parts[0], '`');
  return folder / parts[1];
}

void keep_file(graft_setup& setup, const std::string& name, const Tensor& bytes) {
  if (!setup.sample_options) throw Error("file_keep is for models only");
  if (bytes.scalar_type() != at::kByte || bytes.dim() != 1)
    throw Error("the kept file '", name, "' must be a uint8 vector, but it is ", summary(bytes));
  setup.kept_files[name] = to_array(bytes);
}

}  // namespace

Value option_value(const Option& option, const Json& value) {
  if (option.type == Type::integer) return Value::from_json(value, GRAFT_VALUE_INTS);
  return Value::from_json(value, option.type == Type::real ? GRAFT_VALUE_FLOATS : GRAFT_VALUE_STRINGS);
}

void add_setup(graft_host& host) {
  host.option = [](graft_setup* setup, const graft_option* option, graft_value* value) {
    return guarded([&] { *value = read_option(during(Hook::create, setup, "option"), read_sized(option)); });
  };
  host.declare_network = [](graft_setup* setup, const char* name) {
    return guarded([&] {
      structure_of(setup, "declare_network").networks.emplace_back(given(name, "the network's name"));
    });
  };
  host.declare_stage = [](graft_setup* setup, const graft_stage* stage) {
    return guarded([&] { declare_stage(structure_of(setup, "declare_stage"), read_sized(stage)); });
  };
  host.declare_phase = [](graft_setup* setup, const graft_phase* phase) {
    return guarded([&] { declare_phase(structure_of(setup, "declare_phase"), read_sized(phase)); });
  };
  host.declare_slot = [](graft_setup* setup, const graft_slot* slot) {
    return guarded([&] { declare_slot(structure_of(setup, "declare_slot"), read_sized(slot)); });
  };
  host.declare_default = [](graft_setup* setup, const char* key, const char* yaml) {
    return guarded([&] {
      declare_default(structure_of(setup, "declare_default"), given(key, "the key"),
                      given(yaml, "the default"));
    });
  };
  host.declare_method = [](graft_setup* setup, const char* name, graft_function* method) {
    return guarded([&] {
      structure_of(setup, "declare_method");
      setup->methods.set(given(name, "the method's name"),
                         Value({GRAFT_VALUE_FUNCTION, 0, {.function = method}}));
    });
  };
  host.declare_state = [](graft_setup* setup, const graft_state* state, graft_tensor** tensor) {
    return guarded([&] {
      *tensor = give(declare_state(during(Hook::build, setup, "declare_state"), read_sized(state)));
    });
  };
  host.weights_read = [](graft_setup* setup, const char* path, graft_map* tensors) {
    return guarded([&] {
      during(Hook::build, setup, "weights_read");
      add_all(to_map(without_prefix(read_weights(weights_file(given(path, "the path"))))), tensors);
    });
  };
  host.model_open = [](graft_setup* setup, const char* path, graft_map* methods) {
    return guarded([&] {
      add_all(during(Hook::build, setup, "model_open").models.open(given(path, "the path")), methods);
    });
  };
  host.model_create = [](graft_setup* setup, const graft_map* options, const graft_map* data,
                         graft_map* methods) {
    return guarded([&] {
      add_all(
          during(Hook::build, setup, "model_create")
              .models.create(to_object(*given(options, "the options")), to_object(*given(data, "the data"))),
          methods);
    });
  };
  host.zip_open = [](graft_setup* setup, const char* path, graft_map* archive) {
    return guarded([&] {
      during(Hook::build, setup, "zip_open");
      add_all(open_zip(given(path, "the path")), archive);
    });
  };
  host.file_keep = [](graft_setup* setup, const char* name, graft_tensor* bytes) {
    return guarded([&] {
      keep_file(during(Hook::build, setup, "file_keep"), given(name, "the file's name"),
                borrow(bytes, "the file's content"));
    });
  };
  host.files_kept = [](graft_setup* setup, graft_map* files) {
    return guarded([&] { add_all(to_map(during(Hook::build, setup, "files_kept").earlier_files), files); });
  };
}

Arrays without_prefix(const Weights& weights) {
  Arrays tensors;
  for (const auto& [name, array] : weights.tensors)
    tensors.emplace(name.substr(name.starts_with(weights.prefix) ? weights.prefix.size() : 0), array);
  return tensors;
}

}  // namespace graft::core
