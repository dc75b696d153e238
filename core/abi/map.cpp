#include "abi/map.h"

#include <nlohmann/json.hpp>

#include "abi/boundary.h"
#include "abi/host_table.h"

const graft::core::Value* graft_map::find(std::string_view key) const {
  const auto found = indices.find(key);
  return found == indices.end() ? nullptr : &entries[found->second].second;
}

at::Tensor graft_map::tensor(std::string_view key) const {
  const graft::core::Value* value = find(key);
  return value == nullptr ? at::Tensor() : value->tensor();
}

void graft_map::set(const std::string& key, graft::core::Value value) {
  ++writes;
  if (const auto [place, added] = indices.try_emplace(key, entries.size()); added) {
    entries.emplace_back(key, std::move(value));
  } else {
    entries[place->second].second = std::move(value);
  }
}

namespace graft::core {
namespace {

template <class T>
std::vector<T> items_of(const T* first, uint32_t count) {
  return count == 0 ? std::vector<T>() : std::vector<T>(given(first, "a list"), first + count);
}

std::vector<std::string> strings_of(const graft_value& view) {
  std::vector<std::string> strings;
  for (const char* text : items_of(view.as.strings, view.count))
    strings.emplace_back(given(text, "a string"));
  return strings;
}

void function_release(graft_function* function) {
  if (function == nullptr || --function->references > 0) return;
  if (function->release != nullptr) function->release(function->state);
  delete function;
}

const char* map_key(const graft_map* map, size_t index) {
  if (map == nullptr || index >= map->entries.size()) return nullptr;
  return map->indices.find(map->entries[index].first)->first.c_str();
}

uint32_t map_get(const graft_map* map, const char* key, graft_value* value) {
  const Value* found = map == nullptr || key == nullptr ? nullptr : map->find(key);
  *value = found == nullptr ? Value().view() : found->view();
  return found == nullptr ? 0 : 1;
}

}  // namespace

template <class T>
const T* Value::keep(std::vector<T> items) {
  view_.count = static_cast<uint32_t>(items.size());
  // The items may point into what is kept already.
  const auto kept =
      std::make_shared<std::pair<std::shared_ptr<void>, std::vector<T>>>(storage_, std::move(items));
  storage_ = kept;
  return kept->second.data();
}

void Value::keep_strings(std::vector<std::string> strings) {
  std::vector<const char*> pointers(strings.size());
  const std::string* kept = keep(std::move(strings));
  for (size_t i = 0; i < pointers.size(); ++i) pointers[i] = kept[i].c_str();
  view_.kind = GRAFT_VALUE_STRINGS;
  view_.as.strings = keep(std::move(pointers));
}

Value::Value(const graft_value& view) : view_(view) {
  switch (view.kind) {
    case GRAFT_VALUE_STRING:
      view_.as.string = keep<std::string>({given(view.as.string, "a string")})->c_str();
      view_.count = 0;
      break;
    case GRAFT_VALUE_TENSOR:
      *this = Value(borrow(view.as.tensor));
      break;
    case GRAFT_VALUE_TENSORS:
      *this = Value(borrow(view.as.tensors, view.count));
      break;
    case GRAFT_VALUE_INTS:
      view_.as.integers = keep(items_of(view.as.integers, view.count));
      break;
    case GRAFT_VALUE_FLOATS:
      view_.as.reals = keep(items_of(view.as.reals, view.count));
      break;
    case GRAFT_VALUE_STRINGS:
      keep_strings(strings_of(view));
      break;
    case GRAFT_VALUE_FUNCTION:
      storage_ = retain(view.as.function);
      break;
    default:
      if (view.kind > GRAFT_VALUE_FUNCTION) throw Error("a value is ", kind_name(view.kind));
  }
}

Value::Value(const Tensor& tensor) : tensor_(tensor) {
  if (tensor.defined()) view_ = {GRAFT_VALUE_TENSOR, 0, {.tensor = lend(tensor)}};
}

Value::Value(const std::vector<Tensor>& tensors) {
  std::vector<graft_tensor*> handles(tensors.size());
  std::ranges::transform(tensors, handles.begin(), lend);
  keep(tensors);
  view_.kind = GRAFT_VALUE_TENSORS;
  view_.as.tensors = keep(std::move(handles));
}

Value Value::from_json(const Json& json, uint32_t empty_kind) {
  Value value;
  if (json.is_boolean()) {
    value.view_ = {GRAFT_VALUE_BOOL, 0, {.integer = json.get<bool>() ? 1 : 0}};
  } else if (json.is_number_integer()) {
    value.view_ = {GRAFT_VALUE_INT, 0, {.integer = json.get<int64_t>()}};
  } else if (json.is_number()) {
    value.view_ = {GRAFT_VALUE_FLOAT, 0, {.real = json.get<double>()}};
  } else if (json.is_string()) {
    value = Value({GRAFT_VALUE_STRING, 0, {.string = json.get_ref<const std::string&>().c_str()}});
  } else if (json.is_array() && json.empty()) {
    value.view_.kind = empty_kind;
  } else if (json.is_array() && json[0].is_string()) {
    value.keep_strings(json.get<std::vector<std::string>>());
  } else if (json.is_array() && json[0].is_number_integer()) {
    value.view_.kind = GRAFT_VALUE_INTS;
    value.view_.as.integers = value.keep(json.get<std::vector<int64_t>>());
  } else if (json.is_array()) {
    value.view_.kind = GRAFT_VALUE_FLOATS;
    value.view_.as.reals = value.keep(json.get<std::vector<double>>());
  }
  return value;
}

std::string kind_name(uint32_t kind) {
  constexpr std::array names{"missing",
                             "none",
                             "a boolean",
                             "an integer",
                             "a real number",
                             "a complex number",
                             "a string",
                             "a tensor",
                             "a list of integers",
                             "a list of real numbers",
                             "a list of strings",
                             "a list of tensors",
                             "a dtype",
                             "a device",
                             "a memory format",
                             "a function"};
  return kind < names.size() ? names.at(kind) : str("of the unknown kind ", kind);
}

Json json_of(const graft_value& value) {
  switch (value.kind) {
    case GRAFT_VALUE_DEFAULT:
    case GRAFT_VALUE_NONE:
      return nullptr;
    case GRAFT_VALUE_BOOL:
      return value.as.integer != 0;
    case GRAFT_VALUE_INT:
      return value.as.integer;
    case GRAFT_VALUE_FLOAT:
      return value.as.real;
    case GRAFT_VALUE_STRING:
      return given(value.as.string, "a string");
    case GRAFT_VALUE_INTS:
      return items_of(value.as.integers, value.count);
    case GRAFT_VALUE_FLOATS:
      return items_of(value.as.reals, value.count);
    case GRAFT_VALUE_STRINGS:
      return strings_of(value);
    default:
      throw Error("a value is ", kind_name(value.kind), " where only numbers and strings can be kept");
  }
}

std::shared_ptr<graft_function> retain(graft_function* function) {
  ++given(function, "a function")->references;
  return {function, function_release};
}

Map invoke(const graft_function& function, const Map& inputs) {
  Map outputs;
  if (graft_error* error = function.body(function.state, &inputs, &outputs)) throw_error(error);
  return outputs;
}

void add_all(Map from, Map* to) {
  for (auto& [key, value] : from.entries) given(to, "the map")->set(key, std::move(value));
}

Json to_object(const Map& map) {
  Json object = Json::object();
  for (const auto& [key, value] : map.entries) append_member(object, key, json_of(value.view()));
  return object;
}

Map to_map(const Json& object) {
  Map map;
  for (const auto& [key, value] : object.items()) {
    map.set(key, Value::from_json(value, key.starts_with("shape.") ? GRAFT_VALUE_INTS : GRAFT_VALUE_STRINGS));
  }
  return map;
}

Map to_map(const NamedTensors& tensors) {
  Map map;
  for (const auto& [name, tensor] : tensors) map.set(name, tensor);
  return map;
}

Map to_map(const Arrays& arrays) { return to_map(to_tensors(arrays)); }

NamedTensors to_tensors(const Map& map) {
  NamedTensors tensors;
  for (const auto& [name, value] : map.entries) {
    if (value.kind() != GRAFT_VALUE_TENSOR)
      throw Error("'", name, "' must be a tensor, but it is ", kind_name(value.kind()));
    tensors.emplace(name, value.tensor());
  }
  return tensors;
}

Arrays to_arrays(const Map& map) {
  Arrays arrays;
  for (const auto& [name, tensor] : to_tensors(map)) arrays.emplace(name, to_array(tensor));
  return arrays;
}

void add_maps(graft_host& host) {
  host.map_new = [](graft_map** map) { return guarded([&] { *map = new Map; }); };
  host.map_free = [](graft_map* map) { delete map; };
  host.map_key = map_key;
  host.map_get = map_get;
  host.map_set = [](graft_map* map, const char* key, const graft_value* value) {
    return guarded(
        [&] { given(map, "the map")->set(given(key, "the key"), Value(*given(value, "the value"))); });
  };
  host.function_new = [](graft_function_body body, void* state, void (*release)(void*),
                         graft_function** function) {
    return guarded(
        [&] { *function = new graft_function{1, given(body, "the function's body"), state, release}; });
  };
  host.function_retain = [](graft_function* function) {
    if (function != nullptr) ++function->references;
  };
  host.function_release = function_release;
}

}  // namespace graft::core
