// The instructions of a pickle, under the names that Python's pickletools prints.
#pragma once

#include <cstdint>

namespace graft::core::pickle {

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

}  // namespace graft::core::pickle
