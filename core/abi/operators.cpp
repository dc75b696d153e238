// Calls of ATen operators by name. A boxed call fills in no default and converts nothing, so both
// happen here, by a plan that is made from the schema when the operator is first looked up.
#include <ATen/ScalarOps.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <map>
#include <mutex>

#include "abi/boundary.h"
#include "abi/host_table.h"
#include "abi/map.h"
#include "runtime/modes.h"
#include "runtime/pass.h"

namespace graft::core {

using c10::IValue;

/// Gives a None if the value does not fit. `length` is how often one number is repeated in a list.
using Converter = IValue (*)(const graft_value& value, size_t length);

}  // namespace graft::core

struct graft_op {
  struct Parameter {
    const c10::Argument* schema;
    graft::core::Converter convert;
    bool optional;
    bool takes_run_device;  ///< The `device` of an operator that has no tensor to take it from.
  };

  c10::OperatorHandle handle;
  std::string name;
  std::vector<Parameter> parameters;
  std::optional<int> running_mean;  ///< Where a BatchNorm has it; running_var comes next.
  std::optional<int> momentum;
  bool convolves = false;
  bool assumes_layout = false;
  /// Its parts read values only to check them, which a GPU leaves out. It has no derivative.
  bool is_recorded_whole = false;
};

namespace graft::core {
namespace {

IValue to_scalar(const graft_value& value, size_t /*length*/) {
  switch (value.kind) {
    case GRAFT_VALUE_BOOL:
      return value.as.integer != 0;
    case GRAFT_VALUE_INT:
      return value.as.integer;
    case GRAFT_VALUE_FLOAT:
      return value.as.real;
    case GRAFT_VALUE_COMPLEX:
      return c10::complex<double>(value.as.parts[0], value.as.parts[1]);
    default:
      return {};
  }
}

IValue to_tensor_argument(const graft_value& value, size_t length) {
  if (value.kind == GRAFT_VALUE_TENSOR) return borrow(value.as.tensor);
  const IValue number = to_scalar(value, length);
  if (number.isNone()) return {};
  // A wrapped number, unlike a tensor, does not widen the type of the result.
  Tensor wrapped = c10::scalar_to_tensor(number.toScalar());
  wrapped.unsafeGetTensorImpl()->set_wrapped_number(true);
  return wrapped;
}

IValue to_integer(const graft_value& value, size_t /*length*/) {
  return value.kind == GRAFT_VALUE_INT ? IValue(value.as.integer) : IValue();
}

IValue to_real(const graft_value& value, size_t /*length*/) {
  if (value.kind == GRAFT_VALUE_INT) return static_cast<double>(value.as.integer);
  return value.kind == GRAFT_VALUE_FLOAT ? IValue(value.as.real) : IValue();
}

IValue to_flag(const graft_value& value, size_t /*length*/) {
  return value.kind == GRAFT_VALUE_BOOL ? IValue(value.as.integer != 0) : IValue();
}

IValue text_argument(const graft_value& value, size_t /*length*/) {
  return value.kind == GRAFT_VALUE_STRING ? IValue(given(value.as.string, "a string")) : IValue();
}

IValue to_dtype(const graft_value& value, size_t /*length*/) {
  return value.kind == GRAFT_VALUE_DTYPE ? IValue(scalar_type(value.as.integer)) : IValue();
}

IValue device_argument(const graft_value& value, size_t /*length*/) {
  if (value.kind != GRAFT_VALUE_DEVICE) return {};
  return value.as.integer == GRAFT_DEVICE_CPU ? at::Device(at::kCPU) : default_device();
}

IValue to_format(const graft_value& value, size_t /*length*/) {
  const auto code = static_cast<size_t>(value.as.integer);
  return value.kind == GRAFT_VALUE_FORMAT && code < memory_formats.size() ? IValue(memory_formats.at(code))
                                                                          : IValue();
}

/// A list of integers, booleans, reals or scalars. Reals do not pass for the first two.
template <class T>
IValue to_numbers(const graft_value& value, size_t length) {
  const bool reals = value.kind == GRAFT_VALUE_FLOAT || value.kind == GRAFT_VALUE_FLOATS;
  const bool single = value.kind == GRAFT_VALUE_FLOAT || value.kind == GRAFT_VALUE_INT;
  if (reals ? std::is_integral_v<T> : !single && value.kind != GRAFT_VALUE_INTS) return {};
  c10::List<T> list;
  const size_t count = single ? length : value.count;
  list.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    if (reals) {
      list.push_back(static_cast<T>(single ? value.as.real : given(value.as.reals, "a list")[i]));
    } else {
      list.push_back(static_cast<T>(single ? value.as.integer : given(value.as.integers, "a list")[i]));
    }
  }
  return list;
}

template <class T>
IValue to_tensor_list(const graft_value& value, size_t /*length*/) {
  if (value.kind != GRAFT_VALUE_TENSORS) return {};
  c10::List<T> list;
  for (Tensor& tensor : borrow(value.as.tensors, value.count)) {
    if (!tensor.defined() && std::is_same_v<T, Tensor>)
      throw Error("a list of tensors holds an undefined one");
    list.push_back(tensor.defined() ? T(std::move(tensor)) : T());
  }
  return list;
}

Converter converter_for(std::string type) {
  static const std::map<std::string, Converter> converters = {
      {"Tensor", to_tensor_argument},
      {"Scalar", to_scalar},
      {"int", to_integer},
      {"SymInt", to_integer},
      {"float", to_real},
      {"bool", to_flag},
      {"str", text_argument},
      {"ScalarType", to_dtype},
      {"Device", device_argument},
      {"MemoryFormat", to_format},
      {"int[]", to_numbers<int64_t>},
      {"SymInt[]", to_numbers<int64_t>},
      {"bool[]", to_numbers<bool>},
      {"float[]", to_numbers<double>},
      {"Scalar[]", to_numbers<at::Scalar>},
      {"Tensor[]", to_tensor_list<Tensor>},
      {"Tensor?[]", to_tensor_list<std::optional<Tensor>>}};
  if (type.ends_with('?')) type.pop_back();
  const auto found = converters.find(type);
  // Layouts and generators can only be left to their defaults.
  return found != converters.end() ? found->second
                                   : [](const graft_value& /*value*/, size_t /*length*/) { return IValue(); };
}

graft_op plan(const c10::OperatorHandle& handle, const std::string& name) {
  const c10::FunctionSchema& schema = handle.schema();
  graft_op op{handle,
              name,
              {},
              schema.argumentIndexWithName("running_mean"),
              schema.argumentIndexWithName("momentum"),
              std::ranges::count(
                  split("aten::conv2d aten::conv_transpose2d aten::convolution graft::convolution", ' '),
                  schema.name()) > 0,
              schema.name().starts_with("aten::as_strided"),
              schema.name() == "aten::one_hot"};
  const bool factory = std::ranges::none_of(schema.arguments(), [](const c10::Argument& argument) {
    return argument.type()->str().starts_with("Tensor");
  });
  for (const c10::Argument& argument : schema.arguments()) {
    const std::string type = argument.real_type()->str();
    op.parameters.push_back(
        {&argument, converter_for(type), type.ends_with('?'), factory && type == "Device?"});
  }
  return op;
}

[[noreturn]] void fail_unknown(const std::string& name, const std::string& base) {
  std::vector<std::string> all;
  std::vector<std::string> overloads;
  for (const c10::OperatorName& known : c10::Dispatcher::singleton().getAllOpNames()) {
    all.push_back(c10::toString(known));
    if (known.name == base) overloads.push_back(all.back());
  }
  std::ranges::sort(all);
  std::ranges::sort(overloads);
  throw Error("unknown operator '", name, "'.",
              overloads.empty() ? did_you_mean(name, all)
                                : str(" Its overloads are: ", join_some(overloads, 6), "."));
}

struct KnownOperators {
  std::mutex mutex;
  std::map<std::string, graft_op> by_name;
};

KnownOperators& known_operators() {
  static KnownOperators operators;
  return operators;
}

const graft_op* find(const std::string& name) {
  auto& [mutex, known] = known_operators();
  const std::scoped_lock lock(mutex);
  if (const auto found = known.find(name); found != known.end()) return &found->second;

  const size_t dot = name.find('.');
  const std::string base = name.substr(0, dot);
  const auto handle =
      c10::Dispatcher::singleton().findSchema({base, dot == std::string::npos ? "" : name.substr(dot + 1)});
  if (!handle) fail_unknown(name, base);
  return &known.emplace(name, plan(*handle, name)).first->second;
}

IValue convert(const graft_op::Parameter& parameter, const graft_value& value) {
  const c10::Argument& schema = *parameter.schema;
  const bool none =
      value.kind == GRAFT_VALUE_NONE || (value.kind == GRAFT_VALUE_TENSOR && value.as.tensor == nullptr);
  if (none || value.kind == GRAFT_VALUE_DEFAULT) {
    if (parameter.takes_run_device) return default_device();
    if (const std::optional<IValue>& fallback = schema.default_value(); fallback && !none) return *fallback;
    if (parameter.optional) return {};
  } else if (IValue converted = parameter.convert(value, static_cast<size_t>(schema.N().value_or(1)));
             !converted.isNone()) {
    return converted;
  }
  throw Error("the argument '", schema.name(), "' must be ", schema.real_type()->str(), ", but it is ",
              kind_name(none ? uint32_t{GRAFT_VALUE_NONE} : value.kind));
}

/// Backs the lists among this thread's latest results.
struct ResultLists {
  std::vector<std::vector<graft_tensor*>> tensors;
  std::vector<std::vector<int64_t>> integers;
};

bool can_be_returned(const IValue& result) {
  return result.isTensor() || result.isTensorList() || result.isIntList() || result.isNone() ||
         result.isBool() || result.isInt() || result.isDouble() || result.isComplexDouble();
}

graft_value to_result(IValue result, const c10::Argument& schema, ResultLists& lists) {
  if (result.isTensor()) return {GRAFT_VALUE_TENSOR, 0, {.tensor = give(std::move(result).toTensor())}};
  if (result.isTensorList()) {
    std::vector<graft_tensor*>& handles = lists.tensors.emplace_back();
    for (Tensor& tensor : result.toTensorVector()) handles.push_back(give(std::move(tensor)));
    return {GRAFT_VALUE_TENSORS, static_cast<uint32_t>(handles.size()), {.tensors = handles.data()}};
  }
  if (result.isIntList()) {
    const std::vector<int64_t>& integers = lists.integers.emplace_back(result.toIntVector());
    return {GRAFT_VALUE_INTS, static_cast<uint32_t>(integers.size()), {.integers = integers.data()}};
  }
  if (schema.real_type()->kind() == c10::TypeKind::ScalarTypeType)
    return {GRAFT_VALUE_DTYPE, 0, {.integer = dtype_code(result.toScalarType())}};
  if (result.isBool()) return {GRAFT_VALUE_BOOL, 0, {.integer = result.toBool() ? 1 : 0}};
  if (result.isInt()) return {GRAFT_VALUE_INT, 0, {.integer = result.toInt()}};
  if (result.isDouble()) return {GRAFT_VALUE_FLOAT, 0, {.real = result.toDouble()}};
  if (result.isComplexDouble()) {
    return {GRAFT_VALUE_COMPLEX,
            0,
            {.parts = {result.toComplexDouble().real(), result.toComplexDouble().imag()}}};
  }
  return {GRAFT_VALUE_NONE, 0, {}};
}

void recalibrate(const graft_op& op, torch::jit::Stack& stack) {
  NormRecalibration* recalibration = NormRecalibration::current();
  if (recalibration == nullptr || !op.running_mean || !op.momentum) return;
  const auto mean = static_cast<size_t>(*op.running_mean);
  if (!stack[mean].isTensor() || !stack[mean + 1].isTensor()) return;
  stack[static_cast<size_t>(*op.momentum)] =
      recalibration->next_momentum(stack[mean].toTensor(), stack[mean + 1].toTensor());
}

/// Later operators keep the layout of their inputs, so the whole network follows its convolutions.
void lay_out_channels_last(IValue& input) {
  if (current_precision().channels_last && autocast_is_on() && input.isTensor() &&
      input.toTensor().dim() == 4)
    input = input.toTensor().contiguous(at::MemoryFormat::ChannelsLast);
}

/// On a CPU, no operator shows that a plugin takes a tensor to main memory.
void forbid_main_memory(const graft_op& op, std::span<const graft_value> args) {
  for (const graft_value& arg : args) {
    if (arg.kind == GRAFT_VALUE_DEVICE && arg.as.integer == GRAFT_DEVICE_CPU)
      forbid_replay(str(op.name, " puts a tensor in main memory, as item() does to read a value"));
  }
}

void call(const graft_op& op, std::span<const graft_value> args, std::span<graft_value> results) {
  const std::vector<c10::Argument>& returns = op.handle.schema().returns();
  if (args.size() > op.parameters.size())
    throw Error("it takes at most ", op.parameters.size(), " arguments, not ", args.size());
  if (results.size() > returns.size())
    throw Error("it has ", returns.size(), " results, not ", results.size());

  // The stack's memory serves call after call. A call from within this one finds none, and makes its own.
  thread_local torch::jit::Stack spare;
  torch::jit::Stack stack = std::move(spare);
  stack.reserve(op.parameters.size());
  for (size_t i = 0; i < op.parameters.size(); ++i)
    stack.push_back(convert(op.parameters[i], i < args.size() ? args[i] : graft_value{}));
  recalibrate(op, stack);
  if (op.assumes_layout && current_precision().channels_last)
    throw Error("its strides are meant for another layout");
  if (op.convolves) lay_out_channels_last(stack[0]);
  std::optional<at::AutoDispatchBelowADInplaceOrView> whole;
  if (is_recording()) {
    forbid_main_memory(op, args);
    if (op.is_recorded_whole) whole.emplace();
  }
  op.handle.callBoxed(stack);

  stack.resize(results.size());
  if (!std::ranges::all_of(stack, can_be_returned))
    throw Error("it has a result of a kind that the ABI cannot carry");
  thread_local ResultLists lists;
  lists.tensors.clear();
  lists.integers.clear();
  for (size_t i = 0; i < results.size(); ++i) results[i] = to_result(std::move(stack[i]), returns[i], lists);
  stack.clear();
  spare = std::move(stack);
}

/// "aten::mm(float32[2, 3], float32[4, 5])"
std::string call_text(const graft_op& op, std::span<const graft_value> args) {
  std::vector<std::string> tensors;
  for (const graft_value& arg : args) {
    if (arg.kind == GRAFT_VALUE_TENSOR && arg.as.tensor != nullptr)
      tensors.push_back(summary(borrow(arg.as.tensor)));
  }
  return tensors.empty() ? op.name : str(op.name, '(', join(tensors), ')');
}

graft_error* op_call(const graft_op* op, const graft_value* first_arg, size_t arg_count,
                     graft_value* first_result, size_t result_count) {
  return guarded([&] {
    given(op, "the operator");
    const std::span args(arg_count == 0 ? nullptr : given(first_arg, "args"), arg_count);
    try {
      call(*op, args, {result_count == 0 ? nullptr : given(first_result, "results"), result_count});
    } catch (const std::exception& error) {
      throw Error(call_text(*op, args), ": ", describe(error));
    }
  });
}

void describe_schema(const graft_op& op, Map& map) {
  Json names = Json::array();
  Json types = Json::array();
  Json written = Json::array();
  Json aliased = Json::array();
  Json results = Json::array();
  for (const c10::Argument& argument : op.handle.schema().arguments()) {
    const c10::AliasInfo* alias = argument.alias_info();
    names.push_back(argument.name());
    types.push_back(argument.real_type()->str());
    written.push_back(alias != nullptr && alias->isWrite() ? 1 : 0);
    aliased.push_back(alias != nullptr ? 1 : 0);
  }
  for (const c10::Argument& result : op.handle.schema().returns())
    results.push_back(result.real_type()->str());
  map.set("names", Value::from_json(names));
  map.set("types", Value::from_json(types));
  map.set("written", Value::from_json(written, GRAFT_VALUE_INTS));
  map.set("aliased", Value::from_json(aliased, GRAFT_VALUE_INTS));
  map.set("results", Value::from_json(results));
  map.set("random", Value::from_json(op.handle.hasTag(at::Tag::nondeterministic_seeded)));
}

}  // namespace

std::vector<std::string> operators_in_use() {
  const std::scoped_lock lock(known_operators().mutex);
  std::vector<std::string> names;
  for (const auto& [name, op] : known_operators().by_name) names.push_back(name);
  return names;
}

void add_operators(graft_host& host) {
  host.op_find = [](const char* name, const graft_op** op) {
    return guarded([&] { *op = find(given(name, "the operator's name")); });
  };
  host.op_call = op_call;
  host.op_describe = [](const graft_op* op, graft_map* schema) {
    return guarded([&] { describe_schema(*given(op, "the operator"), *given(schema, "the map")); });
  };
}

}  // namespace graft::core
