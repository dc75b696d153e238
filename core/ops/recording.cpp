#include "ops/recording.h"

#include <ATen/EmptyTensor.h>
#include <ATen/autocast_mode.h>

#include "base/text.h"
#include "runtime/modes.h"

namespace graft::core {
namespace {

bool is_among(const c10::OperatorHandle& op, std::initializer_list<std::string_view> names) {
  const std::string_view name = op.schema().name();
  return std::ranges::count(names, name.substr(name.rfind(':') + 1)) > 0;
}

bool has_mask(const c10::IValue& indices) {
  return std::ranges::any_of(indices.toListRef(), [](const c10::IValue& index) {
    return index.isTensor() && index.toTensor().defined() && index.toTensor().scalar_type() == at::kBool;
  });
}

/// Whether the host cannot go on before it has values from the device: the result, or its size.
bool reads_values(const OperatorCall& call) {
  const std::span<const c10::IValue> arguments = call.arguments();
  if (is_among(call.op, {"index", "index_put", "index_put_", "_index_put_impl_"}))
    return has_mask(arguments[1]);
  // These read inside their kernels, and have no tag that says so.
  if (is_among(call.op,
               {"_linalg_check_errors", "_linalg_eigh", "_linalg_svd", "linalg_eig", "linalg_matrix_exp"}))
    return true;
  if (is_among(call.op, {"one_hot"})) return arguments[1].toInt() < 0;
  if (is_among(call.op, {"repeat_interleave"})) return arguments.back().isNone();
  if (is_among(call.op, {"_local_scalar_dense"}))
    return !arguments[0].toTensor().unsafeGetTensorImpl()->is_wrapped_number();
  return call.op.hasTag(at::Tag::data_dependent_output) || call.op.hasTag(at::Tag::dynamic_output_shape);
}

// NOLINTNEXTLINE(misc-multiple-inheritance): each base is an interface that installs itself.
class Recorder final : OperatorWatch, HostWorkListener {
 public:
  Recording finish() {
    for (const Seen& seen : seen_) recording_.storages.emplace_back(seen.storage.lock());
    return std::move(recording_);
  }

 private:
  struct Seen {
    /// Being weak, it leaves the step's memory as it would be, and yet keeps the address from being used
    /// again.
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;
    std::string name;
    c10::Storage held;      ///< If no recorded call has made it.
    bool is_blank = false;  ///< In main memory, and not yet written by any operator.
  };

  std::optional<size_t> find(const Tensor& tensor) const {
    const auto found = numbers_.find(tensor.storage().unsafeGetStorageImpl());
    return found == numbers_.end() ? std::nullopt : std::optional(found->second);
  }

  size_t add(const Tensor& tensor, std::string name, bool holds) {
    numbers_[tensor.storage().unsafeGetStorageImpl()] = seen_.size();
    seen_.push_back(
        {tensor.storage().getWeakStorageImpl(), std::move(name), holds ? tensor.storage() : c10::Storage()});
    return seen_.size() - 1;
  }

  /// A number that the caller has just made into a tensor goes by its value, and anything else by its
  /// address.
  size_t add_outsider(const Tensor& tensor, bool is_written) {
    const c10::Storage& storage = tensor.storage();
    const bool is_number = tensor.unsafeGetTensorImpl()->is_wrapped_number() && !is_written;
    return add(tensor,
               is_number ? '=' + std::string(static_cast<const char*>(storage.data()), storage.nbytes())
                         : str(static_cast<const void*>(storage.unsafeGetStorageImpl())),
               /*holds=*/true);
  }

  /// A GPU's graph has only that GPU's work. Scalars in main memory become a part of it.
  void check_device(const Tensor& tensor, const OperatorCall& call) {
    const bool is_elsewhere = tensor.is_cpu() && !run_device().is_cpu() && tensor.numel() > 0;
    if (is_elsewhere &&
        (tensor.dim() > 0 || is_among(call.op, {"copy_", "_to_copy"}) ||
         (call.op.hasTag(at::Tag::nondeterministic_seeded) && !call.keys.has(c10::DispatchKey::CUDA))))
      note_obstacle(str(call.op.operator_name(), " works on a tensor in main memory"));
  }

  void note_argument(const Tensor& tensor, bool is_written, const OperatorCall& call, KernelCall& kernel,
                     std::ostream& line) {
    if (!tensor.has_storage()) {
      note_obstacle(str(call.op.operator_name(), " works on a tensor that is not dense"));
      return;
    }
    check_device(tensor, call);
    const std::optional<size_t> known = find(tensor);
    const size_t storage = known ? *known : add_outsider(tensor, is_written);
    if (is_written) seen_[storage].is_blank = false;
    kernel.tensors.push_back({storage, tensor.scalar_type(), at::DimVector(tensor.sizes()),
                              at::DimVector(tensor.strides()), tensor.storage_offset(), tensor.is_conj(),
                              tensor.is_neg(), tensor.unsafeGetTensorImpl()->is_wrapped_number()});
    line << ' ' << seen_[storage].name << tensor.scalar_type() << tensor.sizes() << tensor.strides()
         << tensor.storage_offset() << tensor.is_conj() << tensor.is_neg();
  }

  void note_result(const Tensor& tensor, const OperatorCall& call, KernelCall& kernel) {
    std::optional<size_t>& made = kernel.results.emplace_back();
    if (!tensor.has_storage()) {
      note_obstacle(str(call.op.operator_name(), " makes a tensor that is not dense"));
    } else if (!find(tensor)) {
      check_device(tensor, call);
      made = add(tensor, str('%', seen_.size()), /*holds=*/false);
      seen_.back().is_blank =
          tensor.is_cpu() && tensor.numel() > 0 && call.op.schema().name().find("empty") != std::string::npos;
    }
  }

  void intercept(const OperatorCall& call) override {
    if (reads_values(call)) note_obstacle(str(call.op.operator_name(), " reads values on the host"));
    if (!recording_.obstacle.empty()) {
      proceed(call);
      return;
    }
    KernelCall kernel{call.op, call.keys, c10::impl::tls_local_dispatch_key_set(),
                      c10::GradMode::is_enabled(), at::autocast::get_autocast_dtype(run_device().type())};
    std::ostringstream line;
    line << call.op.operator_name();
    bool writes = false;
    for (size_t i = 0; const c10::IValue& argument : call.arguments()) {
      const bool is_written = call.writes(i++);
      const size_t tensors_before = kernel.tensors.size();
      writes = writes || is_written;
      kernel.arguments.push_back(map_tensors(argument, [&](const Tensor& tensor) {
        note_argument(tensor, is_written, call, kernel, line);
        return placeholder_;
      }));
      if (kernel.tensors.size() == tensors_before) line << ' ' << argument;
    }

    proceed(call);

    for (const c10::IValue& result : std::span(call.stack).last(call.op.schema().returns().size())) {
      map_tensors(result, [&](const Tensor& tensor) {
        note_result(tensor, call, kernel);
        return tensor;
      });
    }
    const bool is_view = !writes && !kernel.results.empty() &&
                         std::ranges::none_of(kernel.results, &std::optional<size_t>::has_value);
    if (is_view) return;
    const std::string& name = call.op.schema().name();
    const auto is_blank = [&](const TensorPlace& place) { return seen_[place.storage].is_blank; };
    if (!name.ends_with("_like") && !name.starts_with("aten::new_") &&
        std::ranges::any_of(kernel.tensors, is_blank))
      note_obstacle(str(call.op.operator_name(), " reads memory that was filled without an operator"));
    recording_.entries.emplace_back(std::move(kernel));
    recording_.lines.push_back(std::move(line).str());
  }

  void note_action(HostAction action) override {
    recording_.entries.emplace_back(std::move(action));
    recording_.lines.emplace_back("host");
  }

  void note_input(const Tensor& buffer, std::function<Tensor()> make, const std::string& identity) override {
    add(buffer, str('$', recording_.inputs.size()), /*holds=*/true);
    recording_.inputs.push_back({buffer.variable_data(), std::move(make)});
    recording_.lines.push_back("tensor_from_memory " + identity);
  }

  void note_obstacle(const std::string& reason) override {
    if (recording_.obstacle.empty()) recording_.obstacle = reason;
  }

  Tensor placeholder_ = at::detail::empty_cpu({0}, at::kByte);
  Recording recording_;
  std::vector<Seen> seen_;
  std::unordered_map<const c10::StorageImpl*, size_t> numbers_;
};

}  // namespace

Recording record(const std::function<void()>& step) {
  Recorder recorder;
  step();
  return recorder.finish();
}

std::string first_difference(const Recording& one, const Recording& other) {
  const auto [first, second] = std::ranges::mismatch(one.lines, other.lines);
  if (first == one.lines.end() && second == other.lines.end()) return "";
  // Where one has an operator more, the other may have come to its next action.
  const bool names_first = second == other.lines.end() || (first != one.lines.end() && *first != "host");
  const std::string& line = names_first ? *first : *second;
  return line.substr(0, line.find(' '));
}

}  // namespace graft::core
