// What a call hands to the embedding program.
#pragma once

#include <graft/embed.h>

#include <deque>

#include "tensor/artefact.h"
#include "tensor/tensor.h"

struct graft_results {
  graft_results() = default;
  graft_results(const graft_results&) = delete;
  graft_results& operator=(const graft_results&) = delete;

  /// The caller may change the tensor, so it is copied if anything else has a share in its memory.
  void add(const std::string& name, at::Tensor tensor);
  void add(const std::string& name, double number);
  void add(const std::string& name, const std::string& text);
  void add(const graft::core::Artefact& artefact);

  DLManagedTensorVersioned* share(size_t index) const;

  struct Entry {
    std::string name;
    std::string text;
    at::Tensor tensor;
    DLTensor view;
    graft_result result;  ///< It points to the others.
  };
  std::deque<Entry> entries;  ///< They never move.
};
