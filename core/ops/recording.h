// A step as the kernels that it ran, with their addresses and scalars, and the host's work between them.
#pragma once

#include <variant>

#include "runtime/operator_watch.h"
#include "runtime/pass.h"

namespace graft::core {

/// A tensor as a view of one of Recording::storages. Operators that only make views are thus left out.
struct TensorPlace {
  size_t storage;
  at::ScalarType type;
  at::DimVector sizes;
  at::DimVector strides;
  int64_t offset;
  bool is_conj;
  bool is_neg;
  bool is_wrapped_number;
};

struct KernelCall {
  c10::OperatorHandle op;
  c10::DispatchKeySet keys;
  /// The modes, which hold for what the kernel calls in turn.
  c10::impl::LocalDispatchKeySet thread_keys;
  bool grad_mode;
  at::ScalarType autocast_type;

  c10::Stack arguments;              ///< With a placeholder for each tensor.
  std::vector<TensorPlace> tensors;  ///< For those, in order.
  /// For each tensor among the results: its storage, if the call has made that.
  std::vector<std::optional<size_t>> results;
};

struct Recording {
  struct Input {
    Tensor buffer;
    std::function<Tensor()> make;
  };

  std::vector<std::variant<KernelCall, HostAction>> entries;
  std::vector<Input> inputs;
  /// Those that outlast the step: weights, inputs, and what the host's actions hold. The others are null.
  std::vector<c10::Storage> storages;
  /// Why it cannot be replayed; "" if it can.
  std::string obstacle;
  /// A line for each entry and input, which begins with its name and has all that a replay takes for granted.
  std::vector<std::string> lines;
};

/// Runs `step`, and records it.
Recording record(const std::function<void()>& step);

/// The name of the first operator in which they differ; "" if they are equal.
std::string first_difference(const Recording& one, const Recording& other);

}  // namespace graft::core
