// Named values (batches, slots, descriptions of data), and the functions that take them.
#pragma once

#include <graft/cpp/modes.hpp>
#include <graft/cpp/tensor.hpp>

#include <functional>
#include <memory>

namespace graft {

class Function;
class Map;

namespace detail {

inline std::vector<std::string> strings_of(const graft_value& value) {
  return {value.as.strings, value.as.strings + value.count};
}

inline std::vector<const char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(text.c_str());
  return pointers;
}

}  // namespace detail

/// Reads a map that someone else owns. A missing key or a value of another kind is an error.
class MapView {
 public:
  explicit MapView(const graft_map* map) : map_(map) {}

  const graft_map* handle() const { return map_; }
  bool has(const std::string& key) const {
    graft_value value;
    return host().map_get(map_, key.c_str(), &value) != 0 && value.kind != GRAFT_VALUE_NONE;
  }
  std::vector<std::string> keys() const {
    std::vector<std::string> keys;
    while (const char* key = host().map_key(map_, keys.size())) keys.emplace_back(key);
    return keys;
  }

  Tensor operator[](const std::string& key) const {
    return Tensor::borrow(get(key, GRAFT_VALUE_TENSOR, "tensor").as.tensor);
  }
  /// The tensor, or an undefined one if the key is absent.
  Tensor find(const std::string& key) const { return has(key) ? (*this)[key] : Tensor(); }
  std::vector<Tensor> tensors(const std::string& key) const {
    const graft_value list = get(key, GRAFT_VALUE_TENSORS, "list of tensors");
    std::vector<Tensor> tensors;
    for (graft_tensor* item : std::span(list.as.tensors, list.count)) tensors.push_back(Tensor::borrow(item));
    return tensors;
  }
  bool flag(const std::string& key) const { return get(key, GRAFT_VALUE_BOOL, "flag").as.integer != 0; }
  int64_t integer(const std::string& key) const { return get(key, GRAFT_VALUE_INT, "integer").as.integer; }
  double real(const std::string& key) const { return get(key, GRAFT_VALUE_FLOAT, "real number").as.real; }
  std::string text(const std::string& key) const { return get(key, GRAFT_VALUE_STRING, "string").as.string; }
  std::vector<int64_t> integers(const std::string& key) const {
    const graft_value list = get(key, GRAFT_VALUE_INTS, "list of integers");
    return {list.as.integers, list.as.integers + list.count};
  }
  std::vector<double> reals(const std::string& key) const {
    const graft_value list = get(key, GRAFT_VALUE_FLOATS, "list of real numbers");
    return {list.as.reals, list.as.reals + list.count};
  }
  std::vector<std::string> texts(const std::string& key) const {
    return detail::strings_of(get(key, GRAFT_VALUE_STRINGS, "list of strings"));
  }
  Function function(const std::string& key) const;
  /// The entries "<name>.<key>", under their keys alone.
  Map section(const std::string& name) const;

 private:
  graft_value get(const std::string& key, uint32_t kind, const char* noun) const {
    graft_value value;
    host().map_get(map_, key.c_str(), &value);
    if (value.kind == kind) return value;
    constexpr size_t most_listed = 30;
    std::string present;
    for (size_t i = 0; i <= most_listed; ++i) {
      if (const char* name = host().map_key(map_, i))
        present += str(i == 0 ? "" : ", ", i < most_listed ? name : "...");
    }
    throw Error(str("there is no ", noun, " called '", key, "' among: ", present));
  }

  const graft_map* map_;
};

/// A map that can be changed: a new one, or one that the host lends to a hook.
class Map : public MapView {
 public:
  Map() : Map(make()) {}
  explicit Map(graft_map* lent) : Map(std::shared_ptr<graft_map>(std::shared_ptr<void>(), lent)) {}

  graft_map* mutable_handle() const { return map_.get(); }
  void set(const std::string& key, const Arg& value) const { store(key, value); }
  void set(const std::string& key, const std::vector<std::string>& texts) const {
    const std::vector<const char*> pointers = detail::pointers_to(texts);
    store(key, {GRAFT_VALUE_STRINGS, static_cast<uint32_t>(texts.size()), {.strings = pointers.data()}});
  }

 private:
  explicit Map(std::shared_ptr<graft_map> map) : MapView(map.get()), map_(std::move(map)) {}
  static std::shared_ptr<graft_map> make() {
    graft_map* map = nullptr;
    detail::check(host().map_new(&map));
    return {map, host().map_free};
  }
  void store(const std::string& key, const graft_value& value) const {
    detail::check(host().map_set(map_.get(), key.c_str(), &value));
  }

  std::shared_ptr<graft_map> map_;
};

/// A callable that can cross between plugins: a critic, a method of a model, a backward pass. It runs
/// with is_training() as it was when it was made, whoever calls it: so a method never trains.
class Function {
 public:
  using Body = std::function<void(const MapView& inputs, const Map& outputs)>;

  explicit Function(Body body) {
    const auto call = [](void* state, const graft_map* inputs, graft_map* outputs) {
      return detail::guarded([&] { (*static_cast<Body*>(state))(MapView(inputs), Map(outputs)); });
    };
    auto state = std::make_unique<Body>(
        [body = std::move(body), training = is_training()](const MapView& inputs, const Map& outputs) {
          const TrainingMode mode(training);
          body(inputs, outputs);
        });
    graft_function* function = nullptr;
    detail::check(host().function_new(
        call, state.get(), [](void* done) { delete static_cast<Body*>(done); }, &function));
    std::ignore = state.release();
    function_.reset(function, host().function_release);
  }
  /// Adds a reference to a borrowed handle.
  explicit Function(graft_function* borrowed) {
    host().function_retain(borrowed);
    function_.reset(borrowed, host().function_release);
  }
  /// A function from the tensor "input" to the tensor "output".
  static Function of_tensor(std::function<Tensor(const Tensor&)> body) {
    return Function([body = std::move(body)](const MapView& inputs, const Map& outputs) {
      outputs.set("output", body(inputs["input"]));
    });
  }

  graft_function* handle() const { return function_.get(); }
  operator Arg() const {
    Arg value;
    value.kind = GRAFT_VALUE_FUNCTION;
    value.as.function = handle();
    return value;
  }
  Map operator()(const MapView& inputs) const {
    Map outputs;
    detail::check(host().function_call(handle(), inputs.handle(), outputs.mutable_handle()));
    return outputs;
  }
  /// Passes the tensor "input" and returns the tensor "output".
  Tensor operator()(const Tensor& input) const {
    const Map inputs;
    inputs.set("input", input);
    return (*this)(inputs)["output"];
  }

 private:
  std::shared_ptr<graft_function> function_;
};

#if GRAFT_ABI_MINOR >= 1
/// An operator's schema; `op_describe` in abi/host.h lists the keys.
inline Map schema_of(const Op& op) {
  Map schema;
  detail::check(host().op_describe(op.handle(), schema.mutable_handle()));
  return schema;
}
#endif

inline Function MapView::function(const std::string& key) const {
  return Function(get(key, GRAFT_VALUE_FUNCTION, "function").as.function);
}

inline Map MapView::section(const std::string& name) const {
  Map entries;
  for (const std::string& key : keys()) {
    if (!key.starts_with(name + '.')) continue;
    Arg value;
    host().map_get(map_, key.c_str(), &value);
    entries.set(key.substr(name.size() + 1), value);
  }
  return entries;
}

}  // namespace graft
