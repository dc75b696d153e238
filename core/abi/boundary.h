// Crossing the C boundary: exceptions become error objects and back, and structs are read by size.
#pragma once

#include <graft/graft.h>

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "tensor/errors.h"

struct graft_error {
  uint32_t code;
  std::string message;
};

namespace graft::core {

/// The exception in flight, as an error for a plugin.
graft_error* current_error() noexcept;

/// Runs the body of a host function, and passes on the error that it throws or returns.
template <class Body>
graft_error* guarded(const Body& body) noexcept {
  try {
    if constexpr (std::is_same_v<decltype(body()), graft_error*>) {
      return body();
    } else {
      body();
      return nullptr;
    }
  } catch (...) {
    return current_error();
  }
}

/// Frees a plugin's error and throws it as the exception that its code calls for.
[[noreturn]] void throw_error(graft_error* error, const std::string& prefix = "");

/// Returns `pointer`, or throws an Error that names `what` if a plugin left it NULL.
template <class T>
T* given(T* pointer, const char* what) {
  if (pointer == nullptr) throw Error(what, " is NULL");
  return pointer;
}

/// How many bytes of a plugin's struct both sides know.
template <class Struct>
size_t shared_size(const Struct* theirs) {
  const size_t size = given(theirs, "a struct")->struct_size;
  if (size < sizeof theirs->struct_size)
    throw Error("a struct has a struct_size of ", size, "; set it to the struct's sizeof");
  return std::min(size, sizeof(Struct));
}

/// A struct from a plugin, with zeros for the members that its version does not have.
template <class Struct>
Struct read_sized(const Struct* theirs) {
  const size_t size = shared_size(theirs);
  Struct ours{};
  std::memcpy(&ours, theirs, size);
  return ours;
}

/// The strings of a list that ends in NULL; none if the list itself is NULL.
std::vector<std::string> read_strings(const char* const* list);

/// NULL reads as "".
inline std::string read_string(const char* text) { return text == nullptr ? "" : text; }

}  // namespace graft::core
