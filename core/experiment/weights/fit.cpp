#include "experiment/weights/fit.h"

#include <ATen/ExpandUtils.h>

#include "base/log.h"
#include "pretrained/state_dict.h"

namespace graft::core {
namespace {

using Variables = std::map<std::string, std::vector<Variable>>;

/// A place in a file where a network may be.
struct Match {
  std::string network;
  std::string prefix;
  double score = 0;
};

/// Rates every prefix under which some of a network's names occur: by the share that are there, with
/// more for those of the right shape, and a little more still if the prefix names the network.
std::vector<Match> find_matches(const Variables& networks, const Arrays& tensors) {
  std::vector<Match> found;
  for (const auto& [network, variables] : networks) {
    std::map<std::string_view, const Variable*> by_name;
    for (const Variable& variable : variables) by_name[variable.name] = &variable;
    std::map<std::string, double> scores;
    for (const auto& [name, array] : tensors) {
      for (size_t start = 0; start < name.size(); start = std::min(name.find('.', start), name.size()) + 1) {
        const auto variable = by_name.find(std::string_view(name).substr(start));
        if (variable != by_name.end())
          scores[name.substr(0, start)] += variable->second->tensor.sizes() == array.shape() ? 1 : 0.5;
      }
    }
    for (const auto& [prefix, score] : scores) {
      const bool named = prefix == network + '.' || prefix.ends_with('.' + network + '.');
      found.push_back({network, prefix, (score / static_cast<double>(variables.size())) + (named ? 1 : 0)});
    }
  }
  std::ranges::stable_sort(found, [](const Match& a, const Match& b) {
    return a.score != b.score ? a.score > b.score : a.prefix.size() < b.prefix.size();
  });
  return found;
}

struct Fit {
  std::vector<std::pair<const Variable*, Array>> copies;
  std::vector<std::string> missing;
  std::vector<std::string> misshapen;

  void add(const Variable& variable, const Array* array) {
    if (array == nullptr) {
      missing.push_back(variable.full_name());
    } else if (variable.tensor.sizes() != array->shape()) {
      misshapen.push_back(str(variable.full_name(), " is ", shape_text(array->shape()), " there but ",
                              shape_text(variable.tensor.sizes().vec()), " here"));
    } else {
      copies.emplace_back(&variable, *array);
    }
  }

  void copy() const {
    for (const auto& [variable, array] : copies) assign(variable->tensor, array, variable->full_name());
  }

  std::string complaints(const std::vector<std::string>& extra, size_t most) const {
    std::vector<std::string> parts;
    if (!misshapen.empty())
      parts.push_back(str(misshapen.size(), " misshapen (", join_some(misshapen, most), ')'));
    if (!missing.empty()) parts.push_back(str(missing.size(), " missing (", join_some(missing, most), ')'));
    if (!extra.empty()) parts.push_back(str(extra.size(), " extra (", join_some(extra, most), ')'));
    return join(parts, "; ");
  }
};

const Array* find_array(const Arrays& arrays, const std::string& name) {
  const auto found = arrays.find(name);
  return found == arrays.end() ? nullptr : &found->second;
}

std::vector<std::string> names_of(const Arrays& arrays) {
  std::vector<std::string> names;
  for (const auto& [name, array] : arrays) names.push_back(name);
  return names;
}

bool fits_any(const std::vector<std::string>& patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) { return matches(pattern, name); });
}

bool fits_any(const std::vector<std::string>& patterns, const Variable& variable) {
  return fits_any(patterns, variable.name) || fits_any(patterns, variable.full_name());
}

/// The norm over all axes along which `lengths` has size 1, as weight normalisation takes it.
Tensor norms_like(const Tensor& direction, const Tensor& lengths) {
  return direction.square().sum_to_size(lengths.sizes()).sqrt();
}

/// Converts between a weight and its length and direction, where the file has one form and the model the
/// other.
void convert_weight_norm(const std::vector<Variable>& variables, const std::string& prefix, Arrays& tensors) {
  const auto stored = [&](const std::string& name) {
    const Array* array = find_array(tensors, name);
    return array == nullptr ? Tensor() : to_tensor(*array).to(at::kFloat);
  };
  for (const Variable& variable : variables) {
    const std::string name = prefix + variable.name;
    if (tensors.contains(name)) continue;
    if (const Tensor g = stored(name + "_g"), v = stored(name + "_v");
        g.defined() && v.defined() && at::is_expandable_to(g.sizes(), v.sizes())) {
      tensors[name] = to_array(v.mul(g.div(norms_like(v, g))));
      tensors.erase(name + "_g");
      tensors.erase(name + "_v");
    }
    const std::string whole = name.substr(0, name.size() - 2);
    if (const Tensor weight = name.ends_with("_g") ? stored(whole) : Tensor();
        weight.defined() && at::is_expandable_to(variable.tensor.sizes(), weight.sizes())) {
      tensors[name] = to_array(norms_like(weight, variable.tensor));
      tensors[whole + "_v"] = tensors.extract(whole).mapped();
    }
  }
}

/// Leaves each tied tensor under its first name alone, whichever of its names the file has.
void merge_tied(const std::vector<Variable>& variables, const std::string& prefix, Arrays& tensors) {
  for (const Variable& variable : variables) {
    for (const std::string& name : variable.tied_names) {
      const auto entry = tensors.extract(prefix + name);
      if (!entry) continue;
      const auto [first, is_new] = tensors.emplace(prefix + variable.name, entry.mapped());
      if (!is_new && !to_tensor(first->second).equal(to_tensor(entry.mapped()))) {
        throw InputError("the model ties ", variable.name, " and ", name,
                         ", but the weights have different values for them.");
      }
    }
  }
}

/// Loads one file's tensors into a model.
class WeightLoader {
 public:
  WeightLoader(Experiment& experiment, const WeightsDescription& description, WeightPolicy policy)
      : experiment_(&experiment),
        description_(&description),
        policy_(std::move(policy)),
        rows_(find_class_rows(experiment, description)) {
    for (const Variable& variable : experiment.variables()) {
      if (policy_.network.empty() || variable.network == policy_.network)
        networks_[variable.network].push_back(variable);
    }
    prepare_import();
  }

  std::set<std::string> load(const Weights& weights) {
    const fs::path& path = description_->path;
    std::vector<std::string> own_names;
    for (const Variable& variable : experiment_->variables()) own_names.push_back(variable.full_name());
    StateDict dict = plain_state_dict(weights, own_names, policy_.averaged, path);
    // The model's hook sees only the main dict, and not the state of losses.
    for (auto entry = dict.tensors.lower_bound("losses.");
         entry != dict.tensors.end() && entry->first.starts_with("losses.");)
      dict.others.insert(dict.tensors.extract(entry++));
    tensors_ = experiment_->model().import_weights(dict.tensors);
    for (const auto& [name, array] : dict.others) {
      if (tensors_.emplace(name, array).second) elsewhere_.insert(name);
    }

    for (const Match& match : find_matches(networks_, tensors_)) {
      const bool taken = std::ranges::any_of(prefixes_, [&](const auto& other) {
        return other.first == match.network || other.second == match.prefix;
      });
      // A low score is a few names in common by chance, and so is a layer of a network that has been placed.
      const bool is_left = std::ranges::any_of(networks_.at(match.network), [&](const Variable& variable) {
        return tensors_.contains(match.prefix + variable.name);
      });
      if (!taken && is_left && (prefixes_.empty() || match.score >= 0.5)) place(match);
    }
    const std::vector<std::string> extra = find_extra();
    const std::string complaints = fit_.complaints(extra, log::verbose() ? SIZE_MAX : 5);
    if (fit_.copies.empty()) {
      throw InputError("nothing in ", path, " fits the model: ",
                       complaints.empty() ? "it has " + join_some(names_of(tensors_)) : complaints, '.');
    }
    if (!complaints.empty()) throw InputError(path, " does not fit the model: ", complaints, '.', remedy());
    fit_.copy();
    log::info("loaded ", fit_.copies.size(), dict.averaged ? " EMA" : "", " tensors from ", path);
    if (!new_.empty()) log::info("these start from their initial values: ", join_some(new_));

    std::set<std::string> found;
    for (const auto& [network, prefix] : prefixes_) found.insert(network);
    return found;
  }

 private:
  /// A model with a `prepare_import` method maps its class rows itself.
  void prepare_import() {
    const Value* method = experiment_->model().methods().find("prepare_import");
    if (method == nullptr) {
      if (!rows_.empty()) class_axes_ = find_class_axes(*experiment_);
      const auto lacking = std::ranges::find(rows_, -1);
      if (class_axes_.empty() || lacking == rows_.end() || policy_.fresh) return;
      throw InputError(
          description_->path, " was not trained on the class ",
          experiment_->data_description()["classes"][static_cast<size_t>(lacking - rows_.begin())],
          "; it has ", join_some(description_->classes),
          ". If those are other names for the data's classes, in their order, add ",
          "allow_mismatch=classes.");
    }
    Json inputs = {{"init", policy_.fresh}};
    if (!rows_.empty()) inputs.update({{"class_rows", rows_}, {"classes", description_->classes}});
    const Map expected = invoke(*method->view().as.function, to_map(inputs));
    for (const auto& [key, patterns] : {std::pair{"new", &may_be_new_}, {"dropped", &may_be_dropped_}}) {
      if (const Value* value = expected.find(key); value != nullptr && policy_.fresh)
        json_of(value->view()).get_to(*patterns);
    }
  }

  /// The expected parts of which the file has nothing. One that is half there is damage.
  std::vector<std::string> absent_parts(const Match& match) const {
    std::vector<std::string> absent = may_be_new_;
    std::erase_if(absent, [&](const std::string& pattern) {
      return std::ranges::any_of(networks_.at(match.network), [&](const Variable& variable) {
        return fits_any({pattern}, variable) && tensors_.contains(match.prefix + variable.name);
      });
    });
    return absent;
  }

  void place(const Match& match) {
    prefixes_[match.network] = match.prefix;
    const std::vector<Variable>& variables = networks_.at(match.network);
    merge_tied(variables, match.prefix, tensors_);
    convert_weight_norm(variables, match.prefix, tensors_);
    const std::vector<std::string> absent = absent_parts(match);
    for (const Variable& variable : variables) {
      auto entry = tensors_.extract(match.prefix + variable.name);
      if (policy_.fresh && fits_any(policy_.skip, variable)) continue;
      if (!entry && variable.name.ends_with("num_batches_tracked")) continue;  // Older files have none.
      // A lone number that is no parameter counts something, and a new run counts from the start.
      const bool counter = policy_.fresh && variable.is_buffer() && variable.tensor.dim() == 0;
      if (!entry && (counter || fits_any(absent, variable))) {
        new_.push_back(variable.full_name());
        continue;
      }
      if (const auto axis = class_axes_.find(variable.full_name()); entry && axis != class_axes_.end()) {
        const Tensor matched = with_class_rows(variable.tensor, to_tensor(entry.mapped()), axis->second,
                                               rows_, std::ssize(description_->classes));
        if (matched.defined()) entry.mapped() = to_array(matched);
        if (std::ranges::count(rows_, -1) > 0)
          new_.push_back("the new classes' rows of " + variable.full_name());
      }
      fit_.add(variable, entry ? &entry.mapped() : nullptr);
    }
  }

  std::vector<std::string> find_extra() const {
    std::vector<std::string> extra;
    for (const auto& [name, array] : tensors_) {
      std::optional<std::string> inner;
      for (const auto& [network, prefix] : prefixes_) {
        if (name.starts_with(prefix) && (!prefix.empty() || !elsewhere_.contains(name)))
          inner = name.substr(prefix.size());
      }
      // Outside the networks that are loaded, a file may have other networks, and loose statistics.
      const std::string first = name.substr(0, name.find('.'));
      if (!inner &&
          (elsewhere_.contains(name) || first == name || !policy_.network.empty() || description_->is_own()))
        continue;
      const std::string bare = inner.value_or(name);
      if (!fits_any(policy_.skip, name) && !fits_any(policy_.skip, bare) &&
          !fits_any(may_be_dropped_, bare) && !name.ends_with("num_batches_tracked"))
        extra.push_back(name);
    }
    return extra;
  }

  const char* remedy() const {
    if (policy_.fresh) return " To do without some tensors on purpose, name them in init_skip.";
    return fit_.missing.empty() && fit_.misshapen.empty()
               ? " If the extra ones do not belong to the network, name them in init_skip."
               : "";
  }

  Experiment* experiment_;
  const WeightsDescription* description_;
  WeightPolicy policy_;
  std::vector<int64_t> rows_;
  std::map<std::string, int64_t> class_axes_;
  std::vector<std::string> may_be_new_;
  std::vector<std::string> may_be_dropped_;
  Variables networks_;

  Arrays tensors_;                               ///< Those that have not been placed.
  std::set<std::string> elsewhere_;              ///< The names of those from outside the main dict.
  std::map<std::string, std::string> prefixes_;  ///< By network.
  Fit fit_;
  std::vector<std::string> new_;
};

}  // namespace

std::set<std::string> load_weights(Experiment& experiment, const Weights& weights,
                                   const WeightsDescription& description, const WeightPolicy& policy) {
  return WeightLoader(experiment, description, policy).load(weights);
}

std::string restore_variables(const Experiment& experiment, const Arrays& saved) {
  Arrays rest = saved;
  Fit fit;
  for (const Variable& variable : experiment.model().variables()) {
    fit.add(variable, find_array(saved, variable.full_name()));
    rest.erase(variable.full_name());
  }
  std::erase_if(rest, [](const auto& entry) { return entry.first.starts_with("losses."); });
  if (std::string complaints = fit.complaints(names_of(rest), 1); !complaints.empty()) return complaints;

  for (const Term& term : experiment.terms()) {
    for (const Variable& variable : term.loss->variables())
      fit.add(variable, find_array(saved, variable.full_name()));
  }
  fit.copy();
  return "";
}

}  // namespace graft::core
