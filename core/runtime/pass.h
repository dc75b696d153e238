// One pass over a training step, and the work in it that only the host can do.
//
// A step may be recorded once and replayed for later steps. So whatever changes from step to step, other than
// tensors on the device, goes through on_host() or host_input(). Outside a recording, these just do their
// work.
#pragma once

#include "base/scoped_value.h"
#include "tensor/tensor.h"

namespace graft::core {

struct Pass {
  int64_t step = 0;
  int64_t shown_step = 0;  ///< What plugins are told. Only a trial shows them another step.
  /// A trial computes all, and then changes nothing. Each rank makes its own, so it has no collectives.
  bool is_trial = false;
};

const Pass& current_pass();

class PassScope : ScopedValue<Pass> {
 public:
  explicit PassScope(const Pass& pass);
};

using HostAction = std::function<void()>;

/// Runs it now, and at this point of each replay. It may use the tensors that it holds, but make none for the
/// operators that follow.
void on_host(HostAction action);
/// The same, except in trials.
void on_host_unless_trial(HostAction action);

/// What `make` gives, on the default device. Each replay calls it again, before anything else.
Tensor host_input(const std::function<Tensor()>& make);
/// The same for values that must be equal in every step.
Tensor host_constant(const Tensor& values);

/// Whether operators that this thread calls now are recorded.
bool is_recording();
/// Tells a recording, if there is one, why it cannot be replayed.
void forbid_replay(const std::string& reason);

/// The recorder's side of those functions. It is in charge for as long as it lives.
class HostWorkListener {
 public:
  HostWorkListener();
  virtual ~HostWorkListener() = default;

  virtual void note_action(HostAction action) = 0;
  /// `identity` tells constants apart.
  virtual void note_input(const Tensor& buffer, std::function<Tensor()> make,
                          const std::string& identity) = 0;
  virtual void note_obstacle(const std::string& reason) = 0;

 private:
  ScopedValue<HostWorkListener*> in_charge_;
};

}  // namespace graft::core
