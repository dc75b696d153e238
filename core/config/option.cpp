#include "config/option.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/file.h"
#include "base/system.h"
#include "config/length.h"

namespace graft::core {
namespace {

using Type = Option::Type;

Json parse_flag(const std::string& written) {
  const std::string text = lower_case(written);
  if (text == "true" || text == "yes" || text == "on" || text == "1") return true;
  if (text == "false" || text == "no" || text == "off" || text == "0") return false;
  return {};
}

Json parse_integer(std::string text) {
  const std::optional<double> real = parse_number(text);
  if (!real) return {};
  std::erase(text, '_');
  int64_t exact = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), exact);
  if (failure == std::errc() && end == text.data() + text.size()) return exact;
  if (*real == std::floor(*real) && std::abs(*real) <= 0x1p53) return static_cast<int64_t>(*real);  // 1e6
  return {};
}

Json parse_path(const Node& node) {
  if (node.text.empty()) return {};
  if (node.text.starts_with("hf://")) return node.text;  // It means the same from any folder.
  return normal_path(written_path(node.text, node.folder)).string();
}

/// A count of steps becomes a number; any other length stays as it was spelt.
Json parse_span(const std::string& text, Type type) {
  const auto length = parse_length(text, type == Type::time ? Length::Unit::seconds : Length::Unit::steps);
  if (!length || (type != Type::interval && length->is_time() != (type == Type::time))) return {};
  if (length->unit == Length::Unit::steps) return static_cast<int64_t>(length->amount);
  return text;
}

/// Null if the text is not of the option's type.
Json parse_scalar(const Option& option, const Node& node) {
  switch (option.type) {
    case Type::flag:
      return parse_flag(node.text);
    case Type::integer:
      return parse_integer(node.text);
    case Type::real: {
      const std::optional<double> number = parse_number(node.text);
      return number ? Json(*number) : Json();
    }
    case Type::text:
      return option.choices.empty() || std::ranges::count(option.choices, node.text) > 0 ? Json(node.text)
                                                                                         : Json();
    case Type::path:
      return parse_path(node);
    default:
      return parse_span(node.text, option.type);
  }
}

std::string spelling(const Node& node) {
  if (node.kind == Node::Kind::scalar) return "'" + node.text + "'";
  if (node.kind == Node::Kind::null) return "empty";
  return node.is_map() ? "a section" : "a list";
}

}  // namespace

bool Range::holds(double number) const {
  return (above_min ? number > min : number >= min) && (below_max ? number < max : number <= max);
}

std::string Range::text() const {
  const std::string low = rounded(min, 15);
  const std::string high = rounded(max, 15);
  if (std::isinf(min) && std::isinf(max)) return "";
  if (std::isinf(max)) return str(above_min ? "above " : "at least ", low);
  if (std::isinf(min)) return str(below_max ? "below " : "at most ", high);
  return str("in ", above_min ? '(' : '[', low, ", ", high, below_max ? ')' : ']');
}

std::string Option::type_text() const {
  constexpr std::array nouns{"true or false",
                             "an integer",
                             "a number",
                             "text",
                             "a path",
                             "a length such as 500 or '2 epochs'",
                             "an interval such as 500, '2 epochs' or '30 minutes'",
                             "a time such as '90 minutes', '12h' or '11:30:00'",
                             "a list of entries like {use: NAME}"};
  std::string text = choices.empty() ? nouns.at(static_cast<size_t>(type)) : "one of " + join(choices);
  if (!range.text().empty()) text += ", " + range.text();
  return list ? "a list, each entry " + text : text;
}

Json Option::parse(const Node& node, const std::string& key) const {
  const auto one = [&](const Node& item) {
    Json value = item.kind == Node::Kind::scalar ? parse_scalar(*this, item) : Json();
    if (value.is_null() || (value.is_number() && !range.holds(value.get<double>()))) {
      throw InputError(node.origin, ": ", key, " must be ", type_text(), ", but it is ", spelling(item), ".",
                       did_you_mean(item.text, choices));
    }
    return value;
  };
  if (!list) return one(node);
  if (is_by_index(node) && fallback.is_array()) {
    Node entries = tree_of(fallback, node.origin);
    entries.key = key;
    merge(entries, node);
    return parse(entries, key);
  }
  Json values = Json::array();
  for (const Node& item : node.kind == Node::Kind::list ? node.children : std::vector{node})
    values.push_back(one(item));
  return values;
}

}  // namespace graft::core
