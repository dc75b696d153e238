#include "archive/arguments.h"

#include <array>
#include <cmath>

namespace exported {
namespace {

using graft::Arg;

/// JSON has no infinities, so they are strings.
double as_real(const Json& json) {
  if (json == "Infinity") return HUGE_VAL;
  if (json == "-Infinity") return -HUGE_VAL;
  return json == "NaN" ? NAN : json.get<double>();
}

Arg read_format(const Json& json) {
  using enum graft::Format;
  constexpr std::array formats{contiguous, channels_last, channels_last_3d, preserve};
  const size_t index = static_cast<size_t>(as_integer(json)) - 1;
  if (index >= formats.size()) throw InputError("it has an unknown memory format");
  return formats.at(index);
}

Arg read_literal(std::string_view tag, const Json& content) {
  constexpr int64_t strided = 7;
  if (tag == "as_none") return std::nullopt;
  if (tag == "as_int") return as_integer(content);
  if (tag == "as_float") return as_real(content);
  if (tag == "as_bool") return content.get<bool>();
  if (tag == "as_complex")
    return graft::Scalar(std::complex(as_real(content.at("real")), as_real(content.at("imag"))));
  if (tag == "as_memory_format") return read_format(content);
  if (tag == "as_scalar_type") {
    if (as_dtype(content) == no_dtype)
      throw InputError("it uses an element type that graft lacks, such as float8");
    return as_dtype(content);
  }
  if (tag == "as_layout") {
    if (as_integer(content) != strided)
      throw InputError("it uses a sparse layout, and graft has only dense tensors");
    return {};
  }
  throw InputError("it has an argument of the kind '", tag, "', which graft cannot pass");
}

struct ListKind {
  std::string_view tag;
  std::string_view item;
  uint32_t form;
};

constexpr std::array list_kinds{ListKind{"as_tensors", "as_tensor", GRAFT_VALUE_TENSORS},
                                ListKind{"as_optional_tensors", "as_optional_tensor", GRAFT_VALUE_TENSORS},
                                ListKind{"as_ints", "as_int", GRAFT_VALUE_INTS},
                                ListKind{"as_sym_ints", "as_sym_int", GRAFT_VALUE_INTS},
                                ListKind{"as_bools", "as_bool", GRAFT_VALUE_INTS},
                                ListKind{"as_sym_bools", "as_sym_bool", GRAFT_VALUE_INTS},
                                ListKind{"as_floats", "as_float", GRAFT_VALUE_FLOATS},
                                ListKind{"as_sym_floats", "as_sym_float", GRAFT_VALUE_FLOATS}};

/// Whether the content is a union in turn, of a name and a literal.
bool wraps_union(std::string_view tag) {
  return tag == "as_sym_int" || tag == "as_sym_bool" || tag == "as_sym_float" || tag == "as_optional_tensor";
}

}  // namespace

Operand Scope::find(const std::string& name) const {
  const auto found = operands_.find(name);
  if (found == operands_.end()) throw InputError("it uses the value '", name, "', which nothing defines");
  return found->second;
}

Operand Scope::read_operand(std::string_view tag, const Json& content) const {
  if (tag == "as_name") return find(as_text(content));
  if (tag == "as_tensor") return find(as_text(content.at("name")));
  if (tag == "as_device") {
    const bool stays_behind = !on_cpu_ && content.at("type") == "cpu";
    return {no_value, Arg(stays_behind ? graft::Device::cpu : graft::Device::run)};
  }
  if (!wraps_union(tag)) return {no_value, read_literal(tag, content)};
  const Tagged inner(content);
  return read_operand(inner.tag, *inner.content);
}

Argument Scope::read_argument(std::string name, const Json& json) const {
  const Tagged given(json);
  Argument argument{.name = std::move(name)};
  if (given.tag == "as_string") {
    argument.form = GRAFT_VALUE_STRING;
    argument.text = as_text(*given.content);
  } else if (const auto* list = std::ranges::find(list_kinds, given.tag, &ListKind::tag);
             list != list_kinds.end()) {
    argument.form = list->form;
    for (const Json& item : as_list(*given.content)) argument.items.push_back(read_operand(list->item, item));
  } else {
    argument.items.push_back(read_operand(given.tag, *given.content));
  }
  return argument;
}

std::vector<std::string> names_defined_by(const Json& json) {
  const Tagged given(json);
  if (wraps_union(given.tag)) return names_defined_by(*given.content);
  if (given.tag == "as_name") return {as_text(*given.content)};
  if (given.tag == "as_tensor") return {as_text(given.content->at("name"))};
  if (given.tag != "as_tensors") return {""};
  std::vector<std::string> names;
  names.reserve(given.content->size());
  for (const Json& tensor : as_list(*given.content)) names.push_back(as_text(tensor.at("name")));
  return names;
}

}  // namespace exported
