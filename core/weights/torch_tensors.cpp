#include "weights/torch_tensors.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/bounds.h"
#include "base/error.h"

namespace graft::core {
namespace {

using pickle::Document;
using pickle::Kind;
using pickle::Value;

/// In the order of DType.
constexpr std::array<std::string_view, 12> storage_classes{
    "BoolStorage",  "ByteStorage",   "CharStorage",         "ShortStorage",
    "IntStorage",   "LongStorage",   "HalfStorage",         "BFloat16Storage",
    "FloatStorage", "DoubleStorage", "ComplexFloatStorage", "ComplexDoubleStorage"};

/// The entries of a storage's persistent id. The last is in the legacy format only.
enum StorageId : uint8_t { id_tag, id_class, id_key, id_device, id_size, id_view };

[[noreturn]] void malformed() { throw InputError("its pickle describes a tensor wrongly"); }

Value item(std::span<const Value> items, size_t index) {
  return index < items.size() ? items[index] : Value{};
}

int64_t count_in(Value value) {
  if (value.kind != Kind::integer || value.number < 0) malformed();
  return value.number;
}

Shape counts_in(const Document& document, Value value) {
  if (value.kind != Kind::sequence) malformed();
  if (document.items(value).size() > bounds::rank) {
    throw InputError("a tensor's axes are past the limit of ", bounds::rank);
  }
  Shape counts;
  for (const Value count : document.items(value)) counts.push_back(count_in(count));
  return counts;
}

/// The name of a class or function without its module, which changes between versions and devices.
std::string_view short_name(const Document& document, Value global) {
  return global.kind == Kind::global ? document.text(document.object(global).arguments) : "";
}

std::optional<DType> dtype_of_storage(std::string_view class_name) {
  const auto* found = std::ranges::find(storage_classes, class_name);
  if (found == storage_classes.end()) return std::nullopt;
  return static_cast<DType>(found - storage_classes.begin() + 1);
}

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t code = 1; code <= storage_classes.size(); ++code) {
    if (dtype_name(static_cast<DType>(code)) == name) return static_cast<DType>(code);
  }
  return std::nullopt;
}

std::string storage_key(const Document& document, std::span<const Value> id) {
  const std::string_view key = document.text(item(id, id_key));
  if (key.empty() || key.size() > 64) malformed();
  return std::string(key);
}

void read_pending_operations(const Document& document, Value metadata, TorchTensor& tensor) {
  const auto& entries = document.object(metadata).entries;
  if (entries.size() > 16) malformed();
  for (const auto& [key, value] : entries) {
    if (document.text(key) == "conj") tensor.conjugated = value.number != 0;
    if (document.text(key) == "neg") tensor.negated = value.number != 0;
  }
}

/// From the arguments (storage, offset, shape, strides, requires_grad, hooks, [dtype], metadata).
TorchTensor dense_tensor(const Document& document, std::span<const Value> arguments, bool has_dtype) {
  if (item(arguments, 0).kind != Kind::persistent) malformed();
  const std::span id = document.items(document.object(arguments[0]).head);
  const std::string_view type = short_name(document, has_dtype ? item(arguments, 6) : item(id, id_class));
  std::optional<DType> dtype = has_dtype ? dtype_named(type) : dtype_of_storage(type);
  const ForeignType* foreign = find_foreign_type(&ForeignType::torch_name, type);
  if (foreign != nullptr) dtype = foreign->bits;
  if (!dtype) {
    return {.obstacle =
                str("has the type ", type.substr(0, 40), "; convert it first, as with .float() or .long()")};
  }

  TorchTensor tensor{.storage_key = storage_key(document, id),
                     .dtype = *dtype,
                     .foreign = foreign,
                     .shape = counts_in(document, item(arguments, 2)),
                     .strides = counts_in(document, item(arguments, 3)),
                     .offset = count_in(item(arguments, 1))};
  if (tensor.shape.size() != tensor.strides.size()) malformed();
  // Before PyTorch 0.4, a storage could itself be a view: (key, offset, size).
  const std::span view = document.items(item(id, id_view));
  if (!view.empty() && __builtin_add_overflow(tensor.offset, count_in(item(view, 1)), &tensor.offset)) {
    malformed();
  }
  read_pending_operations(document, item(arguments, has_dtype ? 7 : 6), tensor);
  return tensor;
}

/// The tensor that a call would have made, if it is one of those that make tensors.
std::optional<TorchTensor> tensor_from(const Document& document, Value function, Value arguments,
                                       int wrappers = 0) {
  const std::string_view name = short_name(document, function);
  if (!name.starts_with("_rebuild_") && name != "Parameter") return std::nullopt;
  if (!document.global_name(function).starts_with("torch.")) return std::nullopt;
  if (wrappers > 8) malformed();
  const std::span items = document.items(arguments);
  if (name == "_rebuild_tensor" || name == "_rebuild_tensor_v2") return dense_tensor(document, items, false);
  if (name == "_rebuild_tensor_v3") return dense_tensor(document, items, true);
  if (name.starts_with("_rebuild_from_type")) {
    return tensor_from(document, item(items, 0), item(items, 2), wrappers + 1);
  }
  if (name.starts_with("_rebuild_parameter") || name == "Parameter" ||
      name == "_rebuild_device_tensor_from_cpu_tensor") {
    const pickle::Object& data = document.object(item(items, 0));
    return tensor_from(document, data.head, data.arguments, wrappers + 1);
  }
  if (name == "_rebuild_sparse_tensor") return TorchTensor{.obstacle = "is sparse; save its .to_dense()"};
  if (name == "_rebuild_qtensor") return TorchTensor{.obstacle = "is quantised; save its .dequantize()"};
  if (name == "_rebuild_meta_tensor_no_storage") {
    return TorchTensor{.obstacle = "is on the meta device, and has no values"};
  }
  return TorchTensor{
      .obstacle = str("is of a special kind (", name.substr(0, 40), "); save a plain tensor on the CPU")};
}

/// Walks the pickle's graph as a tree, within limits, since shared references can make that tree huge.
class Finder {
 public:
  explicit Finder(const Document& document) : document_(document), closed_(document.objects.size()) {}

  std::vector<TorchTensor> run() {
    visit(document_.root);
    return std::move(tensors_);
  }

 private:
  struct Step {
    Value key;
    bool of_module = false;
  };

  void count_work() {
    if (++work_ > bounds::pickle_steps) {
      throw InputError("its shared references unfold past the limit of ", with_commas(bounds::pickle_steps),
                       " values");
    }
  }

  /// The value under a key of a dict.
  Value find(Value dict, std::string_view wanted) {
    for (const auto& [key, value] : document_.object(dict).entries) {
      count_work();
      if (document_.text(key) == wanted) return value;
    }
    return {};
  }

  /// The list that a built-in container was made from: a set up to protocol 3, or Python 2's OrderedDict.
  std::span<const Value> initial_items(Value call) const {
    return document_.items(item(document_.items(document_.object(call).arguments), 0));
  }

  void visit(Value value) {
    if (!value.has_object() || closed_[value.number]) return;
    const pickle::Object& object = document_.object(value);
    if (std::optional<TorchTensor> tensor = tensor_from(document_, object.head, object.arguments)) {
      record(std::move(*tensor));
      return;
    }
    // Staying closed on the way down breaks cycles, and afterwards spares a second fruitless search.
    closed_[value.number] = true;
    const size_t before = tensors_.size();
    visit_content(value);
    closed_[value.number] = tensors_.size() == before;
    if (find(value, "param_groups").has_object()) {
      for (size_t i = before; i < tensors_.size(); ++i) tensors_[i].of_optimizer = true;
    }
  }

  void visit_content(Value value) {
    const pickle::Object& object = document_.object(value);
    if (find(object.state, "_modules").has_object()) {
      visit_module(object.state);
      return;
    }
    int64_t index = 0;
    for (const Value element : object.items) descend({{Kind::integer, 0, index++}}, element);
    visit_entries(value, false);
  }

  /// Yields what the module's state_dict() would.
  void visit_module(Value attributes) {
    visit_entries(find(attributes, "_parameters"), true);
    const Value transient = find(attributes, "_non_persistent_buffers_set");
    visit_entries(find(attributes, "_buffers"), true,
                  transient.kind == Kind::call ? initial_items(transient) : document_.items(transient));
    visit_entries(find(attributes, "_modules"), true);
  }

  void visit_entries(Value dict, bool of_module, std::span<const Value> skipped_keys = {}) {
    int64_t index = 0;
    const auto visit_entry = [&](Value key, Value value) {
      const bool skipped = std::ranges::any_of(skipped_keys, [&](Value other) {
        count_work();
        return key.length < 1000 && document_.text(other) == document_.text(key);
      });
      // A key that is neither a text nor a number goes by its position.
      if (key.kind != Kind::text && key.kind != Kind::integer) key = {Kind::integer, 0, index};
      ++index;
      if (!skipped) descend({key, of_module}, value);
    };
    if (short_name(document_, document_.object(dict).head) == "OrderedDict") {
      for (const Value pair : initial_items(dict)) {
        visit_entry(item(document_.items(pair), 0), item(document_.items(pair), 1));
      }
    }
    for (const auto& [key, value] : document_.object(dict).entries) visit_entry(key, value);
  }

  void descend(Step step, Value value) {
    count_work();
    if (path_.size() == bounds::pickle_depth) {
      throw InputError("its objects nest past the limit of ", bounds::pickle_depth, " levels");
    }
    path_.push_back(step);
    visit(value);
    path_.pop_back();
  }

  void record(TorchTensor tensor) {
    if (tensors_.size() == bounds::tensors) {
      throw InputError("its tensors are past the limit of ", with_commas(bounds::tensors));
    }
    bool within_module = false;
    for (const auto& [key, of_module] : path_) {
      name_bytes_ += key.length + sizeof(std::string);
      if (name_bytes_ > bounds::tensor_name_bytes) {
        throw InputError("the names of its tensors are past the limit of ", bounds::tensor_name_bytes >> 20,
                         " MiB");
      }
      std::string name =
          key.kind == Kind::text ? std::string(document_.text(key)) : std::to_string(key.number);
      if (within_module) {
        tensor.path.back().append(".").append(name);
      } else {
        tensor.path.push_back(std::move(name));
      }
      within_module = of_module;
    }
    tensors_.push_back(std::move(tensor));
  }

  const Document& document_;
  std::vector<bool> closed_;
  std::vector<Step> path_;
  std::vector<TorchTensor> tensors_;
  size_t work_ = 0;
  size_t name_bytes_ = 0;
};

}  // namespace

std::string_view storage_class(DType dtype) { return storage_classes.at(static_cast<size_t>(dtype) - 1); }

std::vector<TorchStorage> find_storages(const Document& document) {
  std::vector<TorchStorage> storages;
  for (const Value reference : document.persistent_ids) {
    const std::span id = document.items(reference);
    if (document.text(item(id, id_tag)) != "storage") continue;
    const std::string_view class_name = short_name(document, item(id, id_class));
    // The classes without a DType are the untyped and the quantised ones.
    const DType like =
        dtype_of_storage(class_name).value_or(class_name == "QInt32Storage" ? DType::i32 : DType::u8);
    storages.push_back({storage_key(document, id), element_size(like)});
  }
  return storages;
}

std::vector<TorchTensor> find_tensors(const Document& document) { return Finder(document).run(); }

}  // namespace graft::core
