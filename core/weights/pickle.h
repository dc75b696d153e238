// Python's pickle format, protocols 2 to 5, read as data: a call is written down and never made.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

namespace graft::core::pickle {

/// The instructions, under the names that Python's pickletools prints.
enum class Op : uint8_t {
  // Control, the stack and the memo
  proto = 0x80,
  frame = 0x95,
  stop = '.',
  mark = '(',
  pop = '0',
  pop_mark = '1',
  dup = '2',
  binput = 'q',
  long_binput = 'r',
  memoize = 0x94,
  binget = 'h',
  long_binget = 'j',
  // Plain values
  none = 'N',
  newtrue = 0x88,
  newfalse = 0x89,
  int_line = 'I',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  long1 = 0x8A,
  long4 = 0x8B,
  binfloat = 'G',
  short_binstring = 'U',
  binstring = 'T',
  short_binunicode = 0x8C,
  binunicode = 'X',
  binunicode8 = 0x8D,
  short_binbytes = 'C',
  binbytes = 'B',
  binbytes8 = 0x8E,
  bytearray8 = 0x96,
  // Containers
  empty_tuple = ')',
  tuple = 't',
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  empty_list = ']',
  append = 'a',
  appends = 'e',
  empty_set = 0x8F,
  additems = 0x90,
  frozenset = 0x91,
  empty_dict = '}',
  setitem = 's',
  setitems = 'u',
  // Objects
  global = 'c',
  stack_global = 0x93,
  ext1 = 0x82,
  ext2 = 0x83,
  ext4 = 0x84,
  reduce = 'R',
  newobj = 0x81,
  newobj_ex = 0x92,
  obj = 'o',
  build = 'b',
  binpersid = 'Q',
};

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
