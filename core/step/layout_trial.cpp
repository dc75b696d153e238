#include "step/layout_trial.h"

#include "base/log.h"
#include "runtime/modes.h"
#include "runtime/pass.h"
#include "tensor/errors.h"

namespace graft::core {
namespace {

/// `view` and `as_strided` fail by themselves. But `reshape` and `contiguous` quietly make a copy where they
/// would have made a view, and then a write to one of the two misses the other.
class LostViews final : OperatorWatch {
  using Weak = c10::weak_intrusive_ptr<c10::StorageImpl>;

  void before_write(const Tensor& tensor, const OperatorCall& call) const {
    const auto is_written = [&](const Weak& storage) {
      return tensor.has_storage() && storage._unsafe_get_target() == tensor.storage().unsafeGetStorageImpl();
    };
    for (const auto& [original, copy] : copies_) {
      if ((is_written(original) && !copy.expired()) || (is_written(copy) && !original.expired())) {
        throw Error(call.op.operator_name(),
                    " writes to a tensor that would have shared its memory with another");
      }
    }
  }

  void intercept(const OperatorCall& call) override {
    Tensor original;
    if (current_precision().channels_last) {
      call.for_each_written([&](const Tensor& tensor) { before_write(tensor, call); });
      if (call.op.schema().name() == "aten::clone") original = call.arguments()[0].toTensor();
    }
    proceed(call);
    if (original.defined() && !original.is_contiguous() &&
        original.is_contiguous(at::MemoryFormat::ChannelsLast) &&
        call.stack.back().toTensor().is_contiguous()) {
      copies_.emplace_back(original.storage().getWeakStorageImpl(),
                           call.stack.back().toTensor().storage().getWeakStorageImpl());
    }
  }

  std::vector<std::pair<Weak, Weak>> copies_;
};

}  // namespace

bool works_in_channels_last(StepState& state, const std::function<void()>& step) {
  const ScopedValue trying(state.channels_last, true);
  try {
    state.trial(current_pass().step, [&] {
      LostViews watch;  // NOLINT(misc-const-correctness): the dispatcher changes it.
      step();
    });
    return true;
  } catch (const std::exception& error) {
    if (describe(error).find(out_of_memory_advice) != std::string::npos) throw;
    log::record("convolutions keep their layout, because channels-last fails: ", describe(error));
    return false;
  }
}

}  // namespace graft::core
