// From a resolved config to YAML text.
#include <nlohmann/json.hpp>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "base/escape.h"
#include "config/tree.h"

namespace graft::core {
namespace {

/// Whether every reader takes it for this very string without quotes. Some read `no`, `1e5`, `1_000`, `1:30`
/// or `2026-01-31` as other types.
bool is_plain(const std::string& text) {
  static const std::vector<std::string> words = split("y n yes no on off true false null", ' ');
  const auto harmless = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("/._- ").find(static_cast<char>(letter)) != std::string::npos;
  };
  return std::ranges::all_of(text, harmless) && !text.ends_with(' ') &&
         (matches("[A-Za-z/]*", text) || matches("[0-9]* [a-z][a-z]*", text)) &&
         std::ranges::count(words, lower_case(text)) == 0;
}

void emit_string(YAML::Emitter& out, const std::string& text) {
  if (!is_plain(text)) out << YAML::DoubleQuoted;
  if (printable(text) != text) out << YAML::EscapeNonAscii;
  out << escape_bytes(text);
}

/// YAML 1.1 has no exponent without a decimal point.
std::string number_text(const Json& number) {
  std::string text = number.dump();
  if (const size_t mark = text.find_first_of(".e"); mark != std::string::npos && text[mark] == 'e')
    text.insert(mark, ".0");
  return text;
}

void emit(YAML::Emitter& out, const Json& json) {
  if (json.is_object()) {
    if (json.empty()) out << YAML::Flow;
    out << YAML::BeginMap;
    for (const auto& [key, value] : json.items()) {
      emit_string(out << YAML::Key, key);
      emit(out << YAML::Value, value);
    }
    out << YAML::EndMap;
  } else if (json.is_array()) {
    const bool a_line_each = !json.empty() && json.front().is_object();
    out << (a_line_each ? YAML::Block : YAML::Flow) << YAML::BeginSeq;
    for (const Json& item : json) emit(a_line_each ? out << YAML::Flow : out, item);
    out << YAML::EndSeq;
  } else if (json.is_null()) {
    out << YAML::Null;
  } else if (json.is_string()) {
    emit_string(out, json.get_ref<const std::string&>());
  } else {
    out << (json.is_number() ? number_text(json) : json.dump());
  }
}

}  // namespace

std::string to_yaml(const Json& json) {
  YAML::Emitter out;
  out.SetNullFormat(YAML::LowerNull);
  emit(out, json);
  return str(out.c_str(), '\n');
}

}  // namespace graft::core
