// Writes the SDK's typed operator functions from LibTorch's schemas.
//
//   generate_operators sdk/operators.txt sdk/include/graft/generated
//
// The result is committed, so that the SDK needs no LibTorch and is the same for all of them.
#include <ATen/core/dispatch/Dispatcher.h>

#include <array>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace {

std::string join(const std::vector<std::string>& parts) { return c10::Join(", ", parts); }

/// The schema's type, with symbolic integers as plain ones.
std::string type_name(const c10::Argument& argument) {
  std::string name = argument.real_type()->str();
  if (name.starts_with("SymInt")) name.replace(0, std::string("SymInt").size(), "int");
  return name;
}

/// The C++ type of a parameter, or "" for one that plugins never set.
std::string parameter_type(const c10::Argument& argument) {
  static const std::map<std::string, std::string> types = {{"Tensor", "const Tensor&"},
                                                           {"Tensor?", "const Tensor&"},
                                                           {"Tensor[]", "const Tensors&"},
                                                           {"Tensor?[]", "const Tensors&"},
                                                           {"int", "int64_t"},
                                                           {"int?", "std::optional<int64_t>"},
                                                           {"int[]", "Ints"},
                                                           {"int[]?", "Ints"},
                                                           {"float", "double"},
                                                           {"float?", "std::optional<double>"},
                                                           {"float[]?", "Floats"},
                                                           {"bool", "bool"},
                                                           {"bool?", "std::optional<bool>"},
                                                           {"Scalar", "Scalar"},
                                                           {"Scalar?", "std::optional<Scalar>"},
                                                           {"str", "const char*"},
                                                           {"str?", "std::optional<const char*>"},
                                                           {"ScalarType", "DType"},
                                                           {"ScalarType?", "std::optional<DType>"},
                                                           {"Device?", "std::optional<Device>"},
                                                           {"MemoryFormat", "Format"},
                                                           {"MemoryFormat?", "std::optional<Format>"},
                                                           {"Layout?", ""},
                                                           {"Generator?", ""}};
  if (argument.name() == "pin_memory") return "";
  const auto found = types.find(type_name(argument));
  if (found == types.end()) throw std::runtime_error("no C++ type for " + type_name(argument));
  return found->second;
}

std::string default_text(const c10::IValue& value, const std::string& type) {
  if (value.isNone()) return type == "const Tensor&" ? "{}" : "std::nullopt";
  if (value.isBool()) return value.toBool() ? "true" : "false";
  if (value.isString()) return '"' + value.toStringRef() + '"';
  if (value.isIntList()) return "{" + c10::Join(", ", value.toIntVector()) + "}";
  if (value.isDouble()) {
    std::array<char, 32> text{};
    return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value.toDouble()).ptr};
  }
  if (type == "Format" && value.toMemoryFormat() == c10::MemoryFormat::Contiguous)
    return "Format::contiguous";
  if (type == "std::optional<DType>" && value.toScalarType() == c10::kLong) return "DType::i64";
  if (type.find("DType") != std::string::npos || type.find("Format") != std::string::npos) {
    throw std::runtime_error("no C++ name for a default of type " + type);
  }
  return std::to_string(value.toInt());
}

struct Result {
  std::string type;
  std::string call;    ///< The member of Op that returns it.
  std::string suffix;  ///< What follows the call.
};

Result result_of(const c10::FunctionSchema& schema) {
  const std::string count = std::to_string(schema.returns().size());
  const std::string first = type_name(schema.returns().at(0));
  if (schema.returns().size() > 1) return {"std::array<Tensor, " + count + ">", "tensors<" + count + ">", ""};
  if (first == "Tensor") return {"Tensor", "tensor", ""};
  if (first == "Tensor[]") return {"std::vector<Tensor>", "list", ""};
  if (first == "bool") return {"bool", "number", ".as.integer != 0"};
  throw std::runtime_error("no C++ type for the result " + first);
}

/// One definition: a free function, or a method of Tensor that takes the place of `self`.
std::string definition(const c10::FunctionSchema& schema, bool method) {
  std::vector<std::string> parameters;
  std::vector<std::string> arguments;
  bool trailing = true;  // C++ allows defaults only at the end.
  for (size_t i = schema.arguments().size(); i-- > (method ? 1 : 0);) {
    const c10::Argument& argument = schema.arguments()[i];
    const std::string type = parameter_type(argument);
    arguments.insert(arguments.begin(), type.empty() ? "{}" : argument.name());
    if (type.empty()) continue;
    const std::optional<c10::IValue>& fallback = argument.default_value();
    trailing = trailing && fallback;
    parameters.insert(
        parameters.begin(),
        type + " " + argument.name() + (trailing && fallback ? " = " + default_text(*fallback, type) : ""));
  }
  if (method) arguments.insert(arguments.begin(), "*this");
  while (arguments.back() == "{}") arguments.pop_back();

  const Result result = result_of(schema);
  const std::string name = schema.name().substr(schema.name().rfind(':') + 1);
  return c10::str(method ? "" : "inline ", result.type, " ", name, "(", join(parameters), ")",
                  method ? " const" : "", " { static const Op op(\"", c10::toString(schema.operator_name()),
                  "\"); return op.", result.call, "({", join(arguments), "})", result.suffix, "; }\n");
}

void generate(const std::filesystem::path& list, const std::filesystem::path& folder) {
  std::ifstream in(list);
  if (!in) throw std::runtime_error("cannot read " + list.string());
  const char* banner =
      "// Generated from sdk/operators.txt by sdk/tools/generate_operators.cpp. Do not edit.\n";
  std::string functions = banner;
  std::string methods = banner;
  for (std::string line; std::getline(in, line);) {
    std::istringstream words(line.substr(0, line.find('#')));
    for (std::string word; words >> word;) {
      if (word.starts_with('!')) continue;
      const size_t dot = word.find('.');
      const std::string overload = dot == std::string::npos ? "" : word.substr(dot + 1);
      const std::string name = "aten::" + word.substr(0, dot);
      const auto handle = c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), overload.c_str());
      const c10::FunctionSchema& schema = handle.schema();
      const c10::Argument& first = schema.arguments().at(0);
      const bool has_self = first.name() == "self" && type_name(first) == "Tensor";
      if (has_self) methods += definition(schema, true);
      if (!has_self || !schema.name().ends_with('_')) functions += definition(schema, false);
    }
  }
  std::filesystem::create_directories(folder);
  if (!(std::ofstream(folder / "functions.inc") << functions << std::flush) ||
      !(std::ofstream(folder / "methods.inc") << methods << std::flush)) {
    throw std::runtime_error("cannot write to " + folder.string());
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::runtime_error("usage: generate_operators LIST FOLDER");
    generate(argv[1], argv[2]);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "generate_operators: " << error.what() << '\n';
    return 1;
  }
}
