#include "train/weights.h"

#include "base/log.h"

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

/// Gives each network its best prefix, and each prefix to one network. It takes the networks that
/// it has placed out of `unplaced`, and their tensors out of `tensors`.
void place_networks(const Variables& all, std::set<std::string>& unplaced, Arrays& tensors,
                    const WeightPolicy& policy, Fit& fit) {
  std::set<std::string> prefixes;
  for (const Match& match : find_matches(all, tensors)) {
    if (!unplaced.contains(match.network) || prefixes.contains(match.prefix)) continue;
    if (!prefixes.empty() && match.score < 0.5) continue;  // A few names in common by chance.
    prefixes.insert(match.prefix);
    unplaced.erase(match.network);
    for (const Variable& variable : all.at(match.network)) {
      const auto entry = tensors.extract(match.prefix + variable.name);
      const auto skips = [&](const std::string& pattern) {
        return matches(pattern, variable.name) || matches(pattern, variable.full_name());
      };
      if (std::ranges::none_of(policy.skip, skips)) fit.add(variable, entry ? &entry.mapped() : nullptr);
    }
  }
}

}  // namespace

Weights open_weights(const fs::path& path) {
  if (!fs::is_directory(path)) return read_weights(path);
  if (!fs::exists(path / state_file) && fs::exists(path / "config.json")) {
    for (const char* name : {"model.safetensors", "pytorch_model.bin"}) {
      if (fs::exists(path / name)) return read_weights(path / name);
    }
    throw InputError(path, " has a config.json, but neither model.safetensors nor pytorch_model.bin");
  }
  return {.tensors = open_checkpoint(path).read(model_file)};
}

void load_weights(const Experiment& experiment, const Weights& weights, const std::string& origin,
                  const WeightPolicy& policy) {
  Variables networks;
  std::set<std::string> unplaced;
  for (const Variable& variable : experiment.variables()) {
    if (!policy.network.empty() && variable.network != policy.network) continue;
    networks[variable.network].push_back(variable);
    unplaced.insert(variable.network);
  }

  // A file may hold each network under a key of its own; the model's hook sees only the main one.
  Arrays tensors = experiment.model.import_weights(without_prefix(weights));
  for (const auto& [name, array] : weights.everything) {
    if (!weights.under.empty() && !name.starts_with(weights.under + '.')) tensors.emplace(name, array);
  }
  Fit fit;
  place_networks(networks, unplaced, tensors, policy, fit);
  for (const std::string& network : unplaced) {
    for (const Variable& variable : networks[network]) fit.add(variable, nullptr);
  }

  std::erase_if(tensors, [&](const auto& entry) {
    return !weights.under.empty() && weights.everything.contains(entry.first);
  });
  const std::vector<std::string> extra = names_of(tensors);
  const std::string complaints = fit.complaints(extra, log::verbose() ? SIZE_MAX : 5);
  if (fit.copies.empty()) throw InputError("nothing in ", origin, " fits the model: ", complaints, ".");
  if (!fit.misshapen.empty() || (policy.complete && !fit.missing.empty()))
    throw InputError(origin, " does not fit the model: ", complaints, ".");
  fit.copy();
  log::info("loaded ", fit.copies.size(), " tensors from ", origin);
  if (!complaints.empty()) {
    log::warn(origin, ": ", complaints,
              fit.missing.empty() ? "." : ". The missing ones keep the values they had.");
  }
}

std::string restore_variables(const Experiment& experiment, const Arrays& saved) {
  Arrays rest = saved;
  Fit fit;
  for (const Variable& variable : experiment.model.variables()) {
    fit.add(variable, find_array(saved, variable.full_name()));
    rest.erase(variable.full_name());
  }
  std::erase_if(rest, [](const auto& entry) { return entry.first.starts_with("losses."); });
  if (std::string complaints = fit.complaints(names_of(rest), 1); !complaints.empty()) return complaints;

  for (const Term& term : experiment.terms) {
    for (const Variable& variable : term.loss->variables())
      fit.add(variable, find_array(saved, variable.full_name()));
  }
  fit.copy();
  return "";
}

void load_initial_weights(const Experiment& experiment) {
  for (const auto& [network, path] : experiment.init.files)
    load_weights(experiment, open_weights(path), path, {network, experiment.init.skip});
}

void load_trained(Experiment& experiment, const Origin& origin, const fs::path& weights, bool plain) {
  if (origin.checkpoint) {
    Arrays tensors = plain || !weights.empty() ? Arrays() : origin.checkpoint->read(ema_file);
    tensors.merge(origin.checkpoint->read(model_file));
    const std::string misfit = restore_variables(experiment, tensors);
    if (!misfit.empty() && weights.empty()) {
      throw InputError("the tensors of ", origin.checkpoint->folder(),
                       " do not fit the model with these overrides: ", misfit, ".");
    }
  } else if (weights.empty()) {
    load_initial_weights(experiment);
    if (experiment.init.files.empty())
      log::warn("the model is untrained: name a run or a checkpoint, or give --weights.");
  }
  if (!weights.empty()) load_weights(experiment, open_weights(weights), weights);
}

}  // namespace graft::core
