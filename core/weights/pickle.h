// Python's pickle format, protocols 2 to 5, read as data: a call is written down and never made.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

namespace graft::core::pickle {

enum class Kind : uint8_t {
  other,    ///< None, a float, bytes, a huge integer: its content is not kept.
  integer,  ///< Or a bool.
  text,
  // The rest have an Object, which other values may share.
  sequence,
  dict,
  global,      ///< A class or a function.
  call,        ///< Whatever calling a class or a function would have given.
  persistent,  ///< A reference to something outside the pickle.
};

struct Value {
  Kind kind = Kind::other;
  uint32_t length = 0;  ///< Of a text.
  int64_t number = 0;   ///< The integer, the text's offset in the pickle, or the index of the Object.

  bool has_object() const { return kind >= Kind::sequence; }
};

struct Object {
  Value head;       ///< What is called; the module of a global; a persistent id.
  Value arguments;  ///< Of a call; the name of a global.
  Value state;      ///< What __setstate__ would be given.
  std::vector<Value> items;
  std::vector<std::pair<Value, Value>> entries;
};

/// Objects may form cycles. Asking a value for what its kind lacks gives an empty answer.
struct Document {
  std::string_view bytes;  ///< The pickle up to its end. They must outlive this.
  std::deque<Object> objects;
  Value root;
  std::vector<Value> persistent_ids;

  const Object& object(Value value) const;
  std::string_view text(Value value) const;
  std::span<const Value> items(Value value) const { return object(value).items; }
  /// "module.name" of a global.
  std::string global_name(Value value) const;
};

/// Reads the pickle at the start of `bytes`. Errors do not name the file; Truncated is one of them.
Document parse(std::string_view bytes);

}  // namespace graft::core::pickle
