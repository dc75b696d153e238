#include "ops/kernels.h"

#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/SmallVector.h>
#include <torch/library.h>

#include "abi/boundary.h"
#include "abi/handles.h"
#include "abi/host_table.h"
#include "base/session_local.h"
#include "ops/fused.h"

namespace graft::core {
namespace {

/// An operator's arguments as a plugin sees them. They borrow from the stack.
class KernelArguments {
 public:
  KernelArguments(c10::ArrayRef<c10::IValue> arguments, std::span<const c10::TypeKind> types) {
    for (size_t i = 0; i < arguments.size(); ++i)
      values_.push_back(arguments[i].isInt() ? view_integer(arguments[i], types[i]) : view(arguments[i]));
  }

  /// False if one of them is of a kind that only LibTorch can handle.
  bool complete() const {
    return std::ranges::count(values_, uint32_t{GRAFT_VALUE_DEFAULT}, &graft_value::kind) == 0;
  }
  const graft_value* data() const { return values_.data(); }

 private:
  static bool is_plain(const Tensor& tensor) {
    return !tensor.defined() || (tensor.is_cpu() && tensor.has_storage() && !tensor.is_conj() &&
                                 !tensor.is_neg() && !tensor._is_zerotensor());
  }

  /// LibTorch boxes its enums as integers, and a plugin gets them as graft's codes.
  static graft_value view_integer(const c10::IValue& value, c10::TypeKind type) {
    if (type == c10::TypeKind::MemoryFormatType) {
      const auto* format = std::ranges::find(memory_formats, value.toMemoryFormat());
      return {GRAFT_VALUE_FORMAT, 0, {.integer = format - memory_formats.begin()}};
    }
    if (type == c10::TypeKind::ScalarTypeType)
      return {GRAFT_VALUE_DTYPE, 0, {.integer = dtype_code(value.toScalarType())}};
    if (type == c10::TypeKind::LayoutType) return {};
    return {GRAFT_VALUE_INT, 0, {.integer = value.toInt()}};
  }

  graft_value view(const c10::IValue& value) {
    if (value.isTensor() && is_plain(value.toTensor()))
      return {GRAFT_VALUE_TENSOR, 0, {.tensor = lend(value.toTensor())}};
    if (value.isNone()) return {GRAFT_VALUE_NONE, 0, {}};
    if (value.isBool()) return {GRAFT_VALUE_BOOL, 0, {.integer = value.toBool() ? 1 : 0}};
    if (value.isDouble()) return {GRAFT_VALUE_FLOAT, 0, {.real = value.toDouble()}};
    if (value.isString()) return {GRAFT_VALUE_STRING, 0, {.string = value.toStringRef().c_str()}};
    if (value.isTensorList()) return view_tensors(value.toListRef());
    return value.isList() ? view_integers(value.toListRef()) : graft_value{};
  }

  graft_value view_tensors(c10::ArrayRef<c10::IValue> list) {
    std::vector<graft_tensor*>& handles = lists_.emplace_back();
    handles.reserve(list.size());
    for (const c10::IValue& item : list) {
      if (!is_plain(item.toTensor())) return {};
      handles.push_back(lend(item.toTensor()));
    }
    return {GRAFT_VALUE_TENSORS, static_cast<uint32_t>(handles.size()), {.tensors = handles.data()}};
  }

  graft_value view_integers(c10::ArrayRef<c10::IValue> list) {
    if (list.size() > integers_.size() - used_) return {};
    const int64_t* first = integers_.data() + used_;
    for (const c10::IValue& item : list) {
      if (!item.isInt() && !item.isBool()) return {};
      integers_.at(used_++) = item.isInt() ? item.toInt() : static_cast<int64_t>(item.toBool());
    }
    return {GRAFT_VALUE_INTS, static_cast<uint32_t>(list.size()), {.integers = first}};
  }

  c10::SmallVector<graft_value, 16> values_;
  std::array<int64_t, 48> integers_{};
  size_t used_ = 0;
  std::vector<std::vector<graft_tensor*>> lists_;
};

/// A session's, by the place of their operator. One without `run` is absent.
struct Replacements : std::vector<graft_replacement> {};

/// Offers each call to the replacement that the calling thread's session has, if any.
class ReplacedKernel : public c10::OperatorKernel {
 public:
  ReplacedKernel(size_t place, const c10::OperatorHandle& op)
      : place_(place),
        original_(op.getComputedKernelForDispatchKey(c10::DispatchKey::CPU)),
        argument_count_(op.schema().arguments().size()),
        result_count_(op.schema().returns().size()) {
    for (const c10::Argument& argument : op.schema().arguments()) {
      const auto optional = argument.real_type()->cast<c10::OptionalType>();
      types_.push_back((optional ? optional->getElementType() : argument.real_type())->kind());
    }
  }

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
    // The threads of LibTorch's own parallel loops know no session, so none is asked there.
    const Replacements& offered = session_local<Replacements>();
    if (place_ >= offered.size() || offered[place_].run == nullptr || at::in_parallel_region()) {
      original_.callBoxed(op, keys, stack);
      return;
    }
    const graft_replacement& replacement = offered[place_];
    const KernelArguments arguments(torch::jit::last(*stack, argument_count_), types_);
    c10::SmallVector<graft_tensor*, 4> results(result_count_, nullptr);
    uint32_t accepted = 0;
    if (arguments.complete()) {
      if (graft_error* error = replacement.run(replacement.state, arguments.data(), argument_count_,
                                               results.data(), result_count_, &accepted))
        throw_error(error, str("the kernel for ", replacement.op, ": "));
    }
    if (accepted == 0) {
      original_.callBoxed(op, keys, stack);
      return;
    }
    torch::jit::drop(*stack, argument_count_);
    for (graft_tensor* result : results) stack->emplace_back(take(result));
  }

 private:
  size_t place_;
  c10::SafeKernelFunction original_;
  size_t argument_count_;
  size_t result_count_;
  std::vector<c10::TypeKind> types_;
};

/// Gives an operator a ReplacedKernel, which then stays, and returns its place; none if LibTorch lacks it.
std::optional<size_t> install(const graft_replacement& replacement) {
  struct Installed {
    std::map<std::string, torch::Library> libraries;  ///< Each takes the operators of one namespace.
    std::map<std::string, size_t> places;
  };
  static auto* const installed = new Installed;  // Other threads may run operators until the process ends.
  auto& [libraries, places] = *installed;
  if (const auto found = places.find(replacement.op); found != places.end()) return found->second;

  const std::vector<std::string> name = split(replacement.op, '.');
  const auto op = c10::Dispatcher::singleton().findSchema({name[0], name.size() > 1 ? name[1] : ""});
  if (!op) return std::nullopt;
  const auto is_tensor = [](const c10::Argument& result) { return result.type()->str() == "Tensor"; };
  if (!std::ranges::all_of(op->schema().returns(), is_tensor))
    throw Error("a kernel cannot replace ", replacement.op, ": its results are not all tensors");
  // Autograd follows such an operator's parts, and would not see a kernel for the whole.
  if (op->hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) &&
      !op->hasKernelForDispatchKey(c10::DispatchKey::CPU))
    throw Error("a kernel cannot replace ", replacement.op, ": it is made of other operators; replace those");
  const std::string space = name[0].substr(0, name[0].find(':'));
  torch::Library& library =
      libraries.try_emplace(space, torch::Library::IMPL, space, c10::DispatchKey::CPU, __FILE__, __LINE__)
          .first->second;
  library.impl(replacement.op, torch::CppFunction::makeFromBoxedFunctor(
                                   std::make_unique<ReplacedKernel>(places.size(), *op)));
  return places.emplace(replacement.op, places.size()).first->second;
}

}  // namespace

void use_replacements(const std::vector<graft_replacement>& replacements) {
  define_fused_operators();
  const QuietOverrides quiet;
  Replacements offered;
  std::set<std::string> names;
  for (const graft_replacement& replacement : replacements) {
    names.insert(replacement.op);
    if (const std::optional<size_t> place = install(replacement)) {
      offered.resize(std::max(offered.size(), *place + 1));
      offered[*place] = replacement;
    }
  }
  session_local<Replacements>() = std::move(offered);
  replaced_operators() = std::move(names);
}

bool is_replaced(const std::string& op) { return replaced_operators().contains(op); }

}  // namespace graft::core
