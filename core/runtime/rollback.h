// Takes back what has been done to tensors in place: by an update that is skipped or fails, or by work that
// is repeated.
#pragma once

#include "runtime/operator_watch.h"
#include "tensor/variable.h"

namespace graft::core {

class Rollback {
 public:
  /// Tensors of one type, and their earlier values end to end.
  struct Saved {
    std::vector<Tensor> tensors;
    Tensor before;
  };

  void begin(const std::vector<Tensor>& tensors);
  void add(const Saved& saved) { saved_.push_back(saved); }
  /// Each of these ends it. Neither counts as a change in place, so a graph that has saved a buffer stays
  /// usable.
  void restore();
  /// `skip` is a float32 scalar. A GPU selects between the old and the new values, so that the host need not
  /// wait.
  void restore_if(const Tensor& skip);

  /// The present values of all that it covers.
  std::vector<Tensor> values() const;

 private:
  std::vector<Saved> saved_;
};

/// While it lives, it copies each parameter just before an operator first writes to it.
class ParameterBackup final : OperatorWatch {
 public:
  explicit ParameterBackup(const std::vector<Variable>& variables);

  /// For a write that is no operator's.
  void before_write(const Tensor& tensor);

  std::vector<Rollback::Saved> copies;

 private:
  void intercept(const OperatorCall& call) override;

  std::unordered_map<const c10::StorageImpl*, Tensor> untouched_;
};

}  // namespace graft::core
