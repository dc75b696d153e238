#include "archive/json.h"

#include <array>

namespace exported {

Json parse_json(std::string_view text) {
  constexpr int deepest = 200;
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      i += letter == '\\' ? 1 : 0;
    } else if (letter == '[' || letter == '{') {
      if (++depth > deepest) throw InputError("its JSON is nested past the limit of ", deepest, " levels");
    } else if (letter == ']' || letter == '}') {
      --depth;
    }
  }
  return Json::parse(text);
}

const Json::array_t& as_list(const Json& json) { return json.get_ref<const Json::array_t&>(); }

const Json::object_t& as_object(const Json& json) { return json.get_ref<const Json::object_t&>(); }

const std::string& as_text(const Json& json) { return json.get_ref<const std::string&>(); }

int64_t as_integer(const Json& json) {
  if (!json.is_number_integer())
    throw InputError("its JSON has a ", json.type_name(), " in place of an integer");
  return json.get<int64_t>();
}

Tagged::Tagged(const Json& json) {
  const Json::object_t& members = as_object(json);
  if (members.size() != 1) throw InputError("its JSON has a union with ", members.size(), " members");
  tag = members.begin()->first;
  content = &members.begin()->second;
}

DType as_dtype(const Json& json) {
  using enum DType;
  constexpr std::array by_code{no_dtype, u8,  i8,       i16, i32,  i64,     f16,
                               f32,      f64, no_dtype, c64, c128, boolean, bf16};
  const auto code = static_cast<size_t>(as_integer(json));
  return code < by_code.size() ? by_code.at(code) : no_dtype;
}

}  // namespace exported
