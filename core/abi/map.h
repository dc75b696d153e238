// The host's side of graft_value, graft_map and graft_function.
#pragma once

#include <map>

#include "abi/handles.h"
#include "base/json.h"

namespace graft::core {

/// A graft_value that keeps what it points to alive. Copies share it.
class Value {
 public:
  Value() = default;
  /// Copies or retains the content.
  explicit Value(const graft_value& view);
  Value(const Tensor& tensor);
  explicit Value(const std::vector<Tensor>& tensors);
  /// From a boolean, number, string, or list of numbers or strings. An empty list gets `empty_kind`.
  static Value from_json(const Json& json, uint32_t empty_kind = GRAFT_VALUE_STRINGS);

  const graft_value& view() const { return view_; }
  uint32_t kind() const { return view_.kind; }
  /// Undefined unless the value is a tensor.
  const Tensor& tensor() const { return tensor_; }

 private:
  template <class T>
  const T* keep(std::vector<T> items);
  void keep_strings(std::vector<std::string> strings);

  graft_value view_{GRAFT_VALUE_NONE, 0, {}};
  Tensor tensor_;
  std::shared_ptr<void> storage_;
};

/// "a tensor", "a list of integers": for messages.
std::string kind_name(uint32_t kind);

/// A boolean, number, string or list of them as JSON; NONE and DEFAULT give null.
Json json_of(const graft_value& value);

}  // namespace graft::core

struct graft_map {
  /// In the order in which they were first set. Values may change in place; only set() adds an entry.
  std::vector<std::pair<std::string, graft::core::Value>> entries;
  /// Each key's index in `entries`. Plugins borrow these strings, which stay put while entries are added.
  std::map<std::string, size_t, std::less<>> indices;

  /// Counts the calls of set().
  uint64_t writes = 0;

  /// Null if the key is absent. The pointer lasts until the next set().
  const graft::core::Value* find(std::string_view key) const;
  /// Undefined if the key is absent or holds no tensor.
  at::Tensor tensor(std::string_view key) const;
  void set(const std::string& key, graft::core::Value value);
};

struct graft_function {
  std::atomic<int64_t> references;
  graft_function_body body;
  void* state;
  void (*release)(void*);
};

namespace graft::core {

using Map = graft_map;

/// Adds a reference that goes with the last copy of the pointer.
std::shared_ptr<graft_function> retain(graft_function* function);

/// Calls it; a failure is thrown.
Map invoke(const graft_function& function, const Map& inputs);

/// Sets all the entries of `from` in a plugin's map.
void add_all(Map from, Map* to);

/// The entries, which must all be numbers, strings or lists of them.
Json to_object(const Map& map);
/// From a flat JSON object.
Map to_map(const Json& object);
Map to_map(const NamedTensors& tensors);
/// Tensors that share the arrays' memory.
Map to_map(const Arrays& arrays);
/// The entries, which must all be tensors.
NamedTensors to_tensors(const Map& map);
Arrays to_arrays(const Map& map);

}  // namespace graft::core
