// Keeps the number of files that a validation writes within bounds, whatever the size of its data.
#pragma once

#include <functional>
#include <map>

#include "tensor/artefact.h"

namespace graft::core {

/// Passes on the artefacts of the first batches. Of the later ones it joins the texts, and the tensors along
/// their first axis, each under the first of those batches; their pictures and sounds are dropped.
class BatchArtefacts {
 public:
  using Sink = std::function<void(const Artefact& artefact, const std::string& part)>;

  explicit BatchArtefacts(Sink sink) : sink_(std::move(sink)) {}

  void operator()(const Artefact& artefact, const std::string& part);
  void flush();

 private:
  struct Joined {
    Artefact artefact;
    std::string part;
    std::vector<Array> arrays;
  };

  Sink sink_;
  std::string part_;
  int64_t batches_ = 0;
  std::map<std::string, Joined> joined_;  ///< By name, and for tensors by the type and shape of a row.
};

}  // namespace graft::core
