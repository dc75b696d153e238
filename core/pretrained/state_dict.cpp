#include "pretrained/state_dict.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace graft::core {
namespace {

using Words = std::set<std::string>;

std::string unwrapped(const std::string& name, const Words& own) {
  static const Words wrappers{"module", "_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"};
  static const std::map<std::string, std::string> parametrised{
      {"original0", "_g"}, {"original1", "_v"}, {"original", "_orig"}, {"0._u", "_u"}, {"0._v", "_v"}};
  std::vector<std::string> parts = split(name, '.');
  if (parts.size() < 2) return name;
  parts.erase(
      std::remove_if(parts.begin(), parts.end() - 1,
                     [&](const std::string& part) { return wrappers.contains(part) && !own.contains(part); }),
      parts.end() - 1);

  // "conv.parametrizations.weight.original0" was "conv.weight_g".
  const auto marker = std::ranges::find(parts, "parametrizations");
  if (parts.end() - marker > 2 && !own.contains(*marker)) {
    const auto ending = parametrised.find(join(std::span(marker + 2, parts.end()), "."));
    if (ending != parametrised.end()) {
      *marker = marker[1] + ending->second;
      parts.erase(marker + 1, parts.end());
    }
  }
  return join(parts, ".");
}

void add_unwrapped(Arrays& arrays, const std::string& name, const Array& array, const Words& own,
                   const fs::path& path) {
  if (!arrays.emplace(unwrapped(name, own), array).second)
    throw InputError(path, " has ", unwrapped(name, own), " twice, inside and outside a wrapper");
}

/// The tensors below a key such as "state_dict_ema" or "G_ema".
struct Average {
  std::string parent;  ///< What comes before that key, with its dot.
  std::string stem;    ///< The key without the word: "G".
  Arrays tensors;      ///< By what follows it.
};

/// By their prefixes.
void find_averages(const Arrays& arrays, const Words& own, std::map<std::string, Average>& found) {
  for (const auto& [name, array] : arrays) {
    for (size_t start = 0, dot = 0; (dot = name.find('.', start)) != std::string::npos; start = dot + 1) {
      const std::string key = name.substr(start, dot - start);
      std::vector<std::string> words = split(key, '_');
      const auto averages = [](const std::string& word) {
        return lower_case(word) == "ema" || lower_case(word) == "swa";
      };
      if (std::erase_if(words, averages) == 0 || own.contains(key)) continue;
      Average& average = found[name.substr(0, dot + 1)];
      average.parent = name.substr(0, start);
      average.stem = join(words, "_");
      average.tensors[name.substr(dot + 1)] = array;
      break;
    }
  }
}

std::string after_dots(const std::string& name, int dots) {
  size_t start = 0;
  for (int i = 0; i < dots && start <= name.size(); ++i)
    start = std::min(name.find('.', start), name.size()) + 1;
  return name.substr(std::min(start, name.size()));
}

using AveragePairs = std::vector<std::pair<Array*, Array>>;

/// The plain tensors that the average is of, each with its average, under the prefix that fits most.
AveragePairs pair_with_averages(const std::string& prefix, const Average& average, StateDict& dict) {
  AveragePairs best;
  const std::string& parent = average.parent;
  for (const std::string& base : {str(parent, average.stem, '.'), parent, std::string(), parent + "model.",
                                  parent + "online_model.", parent + "generator."}) {
    for (int levels = 0; levels < 3; ++levels) {
      AveragePairs pairs;
      for (const auto& [rest, array] : average.tensors) {
        const std::string name = base + after_dots(rest, levels);
        Arrays& holder = dict.tensors.contains(name) ? dict.tensors : dict.others;
        const auto plain = holder.find(name);
        if (plain != holder.end() && !name.starts_with(prefix) && plain->second.shape() == array.shape())
          pairs.emplace_back(&plain->second, array);
      }
      if (pairs.size() > best.size()) best = std::move(pairs);
    }
  }
  return best;
}

size_t element_count(const Arrays& arrays) {
  size_t sum = 0;
  for (const auto& [name, array] : arrays) sum += array.size();
  return sum;
}

void choose_plain_or_averaged(StateDict& dict, const Words& own, bool averaged, const fs::path& path) {
  std::map<std::string, Average> averages;
  find_averages(dict.tensors, own, averages);
  find_averages(dict.others, own, averages);
  const size_t all = element_count(dict.tensors);
  std::set<const Array*> replaced;
  std::vector<std::string> spent;
  for (const auto& [prefix, average] : averages) {
    const AveragePairs pairs = pair_with_averages(prefix, average, dict);
    if (2 * pairs.size() < average.tensors.size()) {
      // One about as large as the model is a copy of it all the same, in a form that has lost the names.
      const size_t size = element_count(average.tensors);
      const size_t plain = all - (dict.tensors.contains(prefix + average.tensors.begin()->first) ? size : 0);
      if (4 * size < plain || 2 * plain < size) continue;
      if (averaged) {
        throw InputError(path, " has averaged weights under '", prefix, "', but their names are not the ",
                         "model's. Save them as a state dict, or take the plain ones with --no-ema.");
      }
    }
    for (const auto& [plain, mean] : pairs) {
      if (averaged && replaced.insert(plain).second) *plain = mean;
    }
    for (const auto& [rest, array] : average.tensors) spent.push_back(prefix + rest);
  }
  dict.averaged = !replaced.empty();
  for (const std::string& name : spent) {
    if (dict.tensors.erase(name) == 0) dict.others.erase(name);
  }
}

}  // namespace

StateDict plain_state_dict(const Weights& weights, const std::vector<std::string>& own_names, bool averaged,
                           const fs::path& path) {
  Words own;
  for (const std::string& name : own_names) {
    for (std::string& word : split(name, '.')) own.insert(std::move(word));
  }
  StateDict dict;
  for (const auto& [name, array] : weights.tensors) add_unwrapped(dict.tensors, name, array, own, path);
  for (const auto& [name, array] : weights.everything) {
    if (weights.under.empty() ? !weights.tensors.contains(name) : !name.starts_with(weights.under + '.'))
      dict.others.emplace(unwrapped(name, own), array);
  }
  if (!own.contains("n_averaged")) dict.tensors.erase("n_averaged");  // AveragedModel's count.
  choose_plain_or_averaged(dict, own, averaged, path);
  return dict;
}

}  // namespace graft::core
