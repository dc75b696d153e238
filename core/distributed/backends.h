// The c10d store and back ends. Each has a source file of its own, because of the headers that it needs.
#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "distributed/ranks.h"

namespace graft::core {

using Store = c10::intrusive_ptr<c10d::Store>;
using Backend = c10::intrusive_ptr<c10d::Backend>;

Backend make_gloo(const Store& store, const Ranks& ranks, std::chrono::milliseconds timeout);

/// In a build without CUDA it is an InputError.
Backend make_nccl(const Store& store, const Ranks& ranks, std::chrono::milliseconds timeout);

/// Returns once all ranks have come, with a part of the store that no earlier attempt has written to.
/// torchrun's store outlives its workers, and each of its agents counts restarts for itself.
Store rendezvous(const Ranks& ranks, std::chrono::milliseconds timeout);

}  // namespace graft::core
