#include "sweep_grid.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/hash.h"
#include "config/edits.h"

namespace graft::core {
namespace {

constexpr size_t most_combinations = 1000;

struct SweepAxis {
  std::string key;
  std::vector<std::string> values;
};

std::string without_outer_spaces(const std::string& text) {
  const size_t first = text.find_first_not_of(' ');
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(' ') - first + 1);
}

/// The place of the quote that closes the YAML string at `start`, or the end.
size_t closing_quote(const std::string& text, size_t start) {
  const char quote = text[start];
  for (size_t i = start + 1; i < text.size(); ++i) {
    if (quote == '"' ? text[i] == '\\' : text.compare(i, 2, "''") == 0) {
      ++i;
    } else if (text[i] == quote) {
      return i;
    }
  }
  return text.size();
}

std::vector<std::string> split_values(const std::string& text) {
  std::vector<std::string> values;
  size_t start = 0;
  int depth = 0;
  char before = ',';  // The last character that is no space. As in YAML, a quote within a word is a letter.
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    const bool starts_word = std::string_view(depth > 0 ? ",[{:" : ",").find(before) != std::string::npos;
    if ((letter == '"' || letter == '\'') && starts_word) {
      i = closing_quote(text, i);
    } else if (letter == '[' || letter == '{') {
      ++depth;
    } else if ((letter == ']' || letter == '}') && depth > 0) {
      --depth;
    } else if (letter == ',' && depth == 0) {
      values.push_back(without_outer_spaces(text.substr(start, i - start)));
      start = i + 1;
    }
    if (letter != ' ') before = letter;
  }
  values.push_back(without_outer_spaces(text.substr(start)));
  return values;
}

std::vector<SweepAxis> read_axes(const std::vector<std::string>& overrides) {
  std::vector<SweepAxis> axes;
  std::set<std::string> keys;
  size_t count = 1;
  for (const std::string& override : overrides) {
    const size_t equals = override.find('=');
    if (equals == std::string::npos)
      throw InputError("'", override, "' is not an override; write it like optim.model.lr=1e-3,1e-4");
    const SweepAxis& axis =
        axes.emplace_back(override.substr(0, equals), split_values(override.substr(equals + 1)));
    if (!keys.insert(axis.key).second)
      throw InputError(axis.key, " is given twice; list its values once, like ", axis.key, "=a,b");
    count *= axis.values.size();
    if (count > most_combinations) {
      throw InputError("with ", axis.key, " the sweep has ", with_commas(static_cast<int64_t>(count)),
                       " combinations, and the limit is ", with_commas(most_combinations));
    }
  }
  return axes;
}

/// A value may be listed twice, in two spellings, or be undone by a later override.
void reject_equal_combinations(const std::vector<Combination>& combinations) {
  std::vector<Node> trees;
  for (const Combination& combination : combinations) {
    Node tree = parse_overrides(combination.overrides, {});
    for (size_t i = 0; i < trees.size(); ++i) {
      if (same_value(trees[i], tree)) {
        throw InputError("two runs of the sweep would be the same: ", combinations[i].text, " and ",
                         combination.text);
      }
    }
    trees.push_back(std::move(tree));
  }
}

/// "lr=0.1,seed=2". Where that loses anything, a hash keeps the names apart.
std::string folder_name_for(const std::vector<std::string>& varying) {
  constexpr size_t longest = 120;
  std::string name = join(varying, ",");
  const auto is_risky = [](unsigned char letter) {
    return std::isalnum(letter) == 0 &&
           std::string_view("=,._+-").find(static_cast<char>(letter)) == std::string::npos;
  };
  std::ranges::replace_if(name, is_risky, '_');
  if (name.size() <= longest && name == join(varying, ",")) return name.empty() ? "run" : name;
  return str(name.substr(0, longest), '-', hash_of(join(varying, "\n")).substr(0, 8));
}

}  // namespace

std::vector<Combination> combinations_of(const std::vector<std::string>& overrides) {
  const std::vector<SweepAxis> axes = read_axes(overrides);
  size_t count = 1;
  for (const SweepAxis& axis : axes) count *= axis.values.size();

  std::vector<Combination> combinations(count);
  for (size_t number = 0; Combination& combination : combinations) {
    std::vector<std::string> varying;
    for (size_t stride = count; const SweepAxis& axis : axes) {
      stride /= axis.values.size();
      combination.overrides.push_back(str(axis.key, '=', axis.values[number / stride % axis.values.size()]));
      if (axis.values.size() > 1) varying.push_back(combination.overrides.back());
    }
    combination.text = varying.empty() ? "the only combination" : join(varying, " ");
    combination.folder_name = folder_name_for(varying);
    ++number;
  }
  reject_equal_combinations(combinations);
  return combinations;
}

}  // namespace graft::core
