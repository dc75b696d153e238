#include "runtime/recompute.h"

#include <ATen/Context.h>
#include <torch/csrc/autograd/engine.h>

#include "base/error.h"
#include "runtime/modes.h"
#include "runtime/pass.h"
#include "runtime/rollback.h"
#include "runtime/sync_batch_norm.h"

namespace graft::core {
namespace {

using torch::autograd::Engine;
using torch::autograd::SavedVariableHooks;

thread_local RecomputeScope* recompute_now = nullptr;
thread_local bool inside_region = false;
thread_local size_t left_to_save = 0;

/// Tells whether a tensor has been changed in place, without keeping its memory.
class Version {
 public:
  Version() = default;
  explicit Version(const Tensor& tensor)
      : counter_(tensor.unsafeGetTensorImpl()->version_counter()), then_(counter_.current_version()) {}

  bool has_changed() const { return counter_.current_version() != then_; }

 private:
  c10::VariableVersion counter_{0};
  uint32_t then_ = 0;
};

/// A tensor that autograd has saved.
struct SavedTensor {
  Tensor value;  ///< Undefined from the end of its region until that has run again.
  Version version;
  at::DimVector sizes;
};

/// LibTorch asks its engine how to save a tensor, and has no other way in for C++. While one of these lives,
/// the engine is one that asks it.
class SavedTensorHooks {
 public:
  using Factory = std::function<std::unique_ptr<SavedVariableHooks>()>;

  explicit SavedTensorHooks(Factory factory)
      : is_outermost_(!factory_now), factory_(factory_now, std::move(factory)) {
    if (is_outermost_) usual_engine = &Engine::get_default_engine();
    torch::autograd::set_default_engine_stub([]() -> Engine& {
      static auto* const engine = new AskingEngine;
      return *engine;
    });
  }
  SavedTensorHooks(const SavedTensorHooks&) = delete;
  SavedTensorHooks& operator=(const SavedTensorHooks&) = delete;
  ~SavedTensorHooks() {
    if (is_outermost_) torch::autograd::set_default_engine_stub([]() -> Engine& { return *usual_engine; });
  }

 private:
  struct AskingEngine final : Engine {
    std::unique_ptr<SavedVariableHooks> get_default_saved_variable_hooks() override {
      return factory_now ? factory_now() : nullptr;
    }
  };

  static inline thread_local Factory factory_now;
  static inline Engine* usual_engine = nullptr;
  bool is_outermost_;
  ScopedValue<Factory> factory_;
};

/// Copies each buffer just before an operator first gets it. Schemas do not show all writes: BatchNorm's are
/// missing, and so are those that follow the region.
class BufferBackup final : OperatorWatch {
 public:
  BufferBackup(std::vector<Tensor>& touched, Rollback& copies) : touched_(&touched), copies_(&copies) {}

 private:
  void intercept(const OperatorCall& call) override {
    for (const c10::IValue& argument : call.arguments()) {
      map_tensors(argument, [&](const Tensor& tensor) {
        const Tensor* buffer = recompute_now->buffer_behind(tensor);
        if (buffer != nullptr && seen_.insert(buffer).second)
          copies_->begin({touched_->emplace_back(*buffer)});
        return tensor;
      });
    }
    proceed(call);
  }

  std::vector<Tensor>* touched_;
  Rollback* copies_;
  std::set<const Tensor*> seen_;
};

at::Generator run_generator() { return at::globalContext().defaultGenerator(run_device()); }

/// Returns the action that puts LibTorch's generator back to where it is now, also in a replay.
HostAction generator_position() {
  const auto state = std::make_shared<Tensor>();
  on_host([state] { *state = run_generator().get_state(); });
  return [state] { run_generator().set_state(*state); };
}

/// One call of a region. It lives for as long as the graph has a tensor that it saved.
class RecomputedRegion : public std::enable_shared_from_this<RecomputedRegion> {
 public:
  RecomputedRegion(const std::vector<Tensor>& inputs, std::function<void()> again)
      : again_(std::move(again)) {
    for (const Tensor& input : inputs) input_versions_.push_back(version_of(input));
    precision_.gradient_checks = nullptr;
  }

  void run_first(const std::function<void()>& first) {
    {
      const BufferBackup backup(buffers_, buffers_before_);
      const SavedTensorHooks hooks([this] {
        return std::make_unique<Hooks>(shared_from_this(), [this](const Tensor& tensor, const Place& place) {
          place->version = version_of(tensor);
          saved_.push_back(place);
        });
      });
      first();
    }
    for (const std::weak_ptr<SavedTensor>& entry : saved_) {
      if (const Place place = entry.lock()) place->value.reset();
    }
  }

 private:
  using Place = std::shared_ptr<SavedTensor>;

  class Hooks final : public SavedVariableHooks {
   public:
    using OnSave = std::function<void(const Tensor&, const Place&)>;
    Hooks(std::shared_ptr<RecomputedRegion> region, OnSave on_save)
        : region_(std::move(region)), on_save_(std::move(on_save)) {}

    void call_pack_hook(const Tensor& tensor) override {
      place_ = std::make_shared<SavedTensor>(tensor.tensor_data(), Version(), at::DimVector(tensor.sizes()));
      on_save_(tensor, place_);
    }

    Tensor call_unpack_hook() override {
      if (place_->version.has_changed())
        throw Error("a tensor that a region needs for its gradient has been changed in place since");
      if (!place_->value.defined()) region_->run_again();
      return place_->value;
    }

   private:
    std::shared_ptr<RecomputedRegion> region_;
    OnSave on_save_;
    Place place_;
  };

  /// Buffers may change, since they are put back.
  static Version version_of(const Tensor& tensor) {
    return recompute_now->buffer_behind(tensor) != nullptr ? Version() : Version(tensor);
  }

  void run_again() {
    if (std::ranges::any_of(input_versions_, &Version::has_changed))
      throw Error("train.recompute: an input of a region has been changed in place, so it cannot run again");
    Rollback buffers_now;
    buffers_now.begin(buffers_);
    buffers_before_.restore();
    const HostAction generator_now = generator_position();
    on_host(generator_before_);

    size_t count = 0;
    bool fits = true;
    const auto bring_back = [&](const Tensor& tensor, const Place& fresh) {
      const Place place = count < saved_.size() ? saved_[count].lock() : nullptr;
      left_to_save = saved_.size() - std::min(++count, saved_.size());
      if (place) place->value = fresh->value;
      fits = fits && (!place || at::IntArrayRef(place->sizes) == tensor.sizes());
    };
    {
      const ScopedValue inside(inside_region, true);
      const ScopedValue left(left_to_save, saved_.size());
      const c10::AutoGradMode gradients(true);
      const PrecisionScope precision(precision_);
      set_autocast_type(autocast_);
      const BatchNormSync sync(sync_);
      const SavedTensorHooks hooks([&] { return std::make_unique<Hooks>(nullptr, bring_back); });
      std::exchange(again_, {})();
    }
    on_host(generator_now);
    buffers_now.restore();
    if (!fits || count != saved_.size()) {
      throw Error(
          "train.recompute: a region has done other work when it ran again; it must not depend on any state");
    }
  }

  std::function<void()> again_;  ///< It holds the inputs.
  std::vector<Version> input_versions_;
  std::vector<std::weak_ptr<SavedTensor>> saved_;  ///< In the order in which they were saved.

  // As they were when it first ran:
  Precision precision_ = current_precision();
  at::ScalarType autocast_ = autocast_type();
  SumOverRanks sync_ = BatchNormSync::current();
  HostAction generator_before_ = generator_position();
  std::vector<Tensor> buffers_;
  Rollback buffers_before_;
};

}  // namespace

RecomputeScope::RecomputeScope(bool on, const std::vector<Tensor>& buffers)
    : current_(recompute_now, on ? this : nullptr) {
  if (!on) return;
  for (const Tensor& buffer : buffers) {
    if (buffer.numel() > 0) buffers_[buffer.storage().unsafeGetStorageImpl()] = buffer;
  }
}

const Tensor* RecomputeScope::buffer_behind(const Tensor& tensor) const {
  const auto found =
      tensor.has_storage() ? buffers_.find(tensor.storage().unsafeGetStorageImpl()) : buffers_.end();
  return found == buffers_.end() ? nullptr : &found->second;
}

void run_region(const std::vector<Tensor>& inputs, const std::function<void()>& first,
                std::function<void()> again) {
  const bool recomputes = recompute_now != nullptr && !inside_region && c10::GradMode::is_enabled();
  const ScopedValue inside(inside_region, true);
  if (!recomputes) {
    first();
    return;
  }
  recompute_now->note_region();
  std::make_shared<RecomputedRegion>(inputs, std::move(again))->run_first(first);
}

bool is_in_region() { return inside_region; }

size_t tensors_to_recompute() { return left_to_save; }

}  // namespace graft::core
