// The index of an archive's weights or constants: which part of which member each tensor is.
#pragma once

#include <map>

#include "graph/graph.h"

namespace exported {

/// A strided view of a member's bytes.
struct Payload {
  std::string member;  ///< Within the index's folder.
  DType dtype = no_dtype;
  Shape shape;
  Shape strides;
  int64_t offset = 0;
  bool requires_grad = false;

  int64_t element_size() const;
  int64_t elements() const;
  /// The bytes that its member must have.
  int64_t bytes_spanned() const;
  /// Whether the two are one tensor under two names.
  bool is_same_view(const Payload& other) const;
};

using Payloads = std::map<std::string, Payload>;

/// By the tensors' names. Their sizes cannot overflow.
Payloads read_payloads(std::string_view text);

/// The same index, with each tensor's member, shape and strides as `payloads` has them.
std::string with_payloads(std::string_view text, const Payloads& payloads);

}  // namespace exported
