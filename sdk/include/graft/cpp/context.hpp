// What a running hook is given. abi/context.h and abi/host.h state the exact rules.
#pragma once

#include <graft/cpp/map.hpp>

#include <string_view>

namespace graft {

/// How an image artefact is laid out.
struct ImageLayout {
  int64_t columns = 0;   ///< 0 means floor(sqrt(N)).
  bool animate = false;  ///< Also add it to the run's GIF.
};

/// For a training hook whose work may differ in a later step; see graft_replay_host.
inline void forbid_replay(const char* reason) {
  static const auto* const replay =
      static_cast<const graft_replay_host*>(host().extension(GRAFT_REPLAY_EXTENSION));
  if (replay != nullptr) replay->forbid(reason);
}

class Context {
 public:
  explicit Context(graft_context* context) : context_(context) {}

  bool training() const { return context_->training != 0; }
  /// A training hook that asks for it keeps the host from replaying the step as a graph.
  int64_t step() const {
    forbid_replay("it goes by the step's number");
    return context_->step;
  }
  int64_t total_steps() const { return context_->total_steps; }
  int rank() const { return context_->rank; }
  int world_size() const { return context_->world_size; }
  std::string_view phase() const { return context_->phase; }
  /// Samples in this micro-batch; in sample(), how many to make.
  int64_t batch_size() const { return context_->batch_size; }
  /// The part of the global batch that this micro-batch stands for.
  double share() const { return context_->share; }
  MapView batch() const { return MapView(context_->batch); }
  /// Tensors handed from one phase to the later ones.
  Map carried() const { return Map(context_->carried); }

  /// Whether a term will read the slot. Skip the work that feeds no wanted slot.
  bool wants(const char* slot) const { return host().slot_wanted(context_, slot) != 0; }
  /// Fills a slot: fill("reconstruction", {{"prediction", y}, {"target", x}}).
  void fill(const char* slot, std::initializer_list<std::pair<const char*, Arg>> fields) const {
    for (const auto& [field, value] : fields) detail::check(host().slot_set(context_, slot, field, &value));
  }

  /// Standard normal numbers. `shape` starts with the sample axis; `index` picks one of a series.
  Tensor normal(const char* name, Ints shape, std::optional<int64_t> index = {}) const {
    return draw(GRAFT_DRAW_NORMAL, index ? GRAFT_DRAW_INDEXED : 0, name, shape, 0, index.value_or(0));
  }
  /// Uniform numbers in [0, 1). `shape` starts with the sample axis.
  Tensor uniform(const char* name, Ints shape, std::optional<int64_t> index = {}) const {
    return draw(GRAFT_DRAW_UNIFORM, index ? GRAFT_DRAW_INDEXED : 0, name, shape, 0, index.value_or(0));
  }
  /// Integers in [0, limit). `shape` starts with the sample axis.
  Tensor integers(const char* name, Ints shape, int64_t limit) const {
    return draw(GRAFT_DRAW_INTEGER, 0, name, shape, limit, 0);
  }
  /// Uniform numbers in [0, 1) that all samples of the step share.
  Tensor shared_uniform(const char* name, Ints shape) const {
    return draw(GRAFT_DRAW_UNIFORM, GRAFT_DRAW_SHARED, name, shape, 0, 0);
  }

  /// Names a tensor for `graft probe`.
  void publish(const char* name, const Tensor& tensor) const {
    detail::check(host().publish(context_, name, tensor.handle()));
  }
  /// Logs the mean of `value`; `flags` are GRAFT_METRIC_* bits.
  void metric(const char* name, const Tensor& value, uint32_t flags = 0) const {
    detail::check(host().metric(context_, name, value.handle(), flags));
  }
  /// Combines `tensor` in place over all ranks.
  void all_reduce(const Tensor& tensor, uint32_t reduction = GRAFT_REDUCE_SUM) const {
    detail::check(host().all_reduce(context_, tensor.handle(), reduction));
  }

#if GRAFT_ABI_MINOR >= 1
  /// The place of this call's first sample. In sample(), classes that are taken in turn start from it.
  int64_t first_sample() const { return context_->first_sample; }

  struct Gathered {
    Tensor all;
    int64_t first;  ///< The row at which this rank's samples begin.
  };

  /// Joins all ranks' [batch_size(), ...] along the first axis. Gradients flow back to each rank.
  Gathered all_gather(const Tensor& tensor) const {
    graft_tensor* all = nullptr;
    int64_t first = 0;
    detail::check(host().all_gather(context_, tensor.handle(), &all, &first));
    return {Tensor::adopt(all), first};
  }
  /// The sum or mean over all ranks, as a new tensor through which gradients flow back to each.
  Tensor all_reduce_with_grad(const Tensor& tensor, uint32_t reduction = GRAFT_REDUCE_SUM) const {
    graft_tensor* result = nullptr;
    detail::check(host().all_reduce_with_grad(context_, tensor.handle(), reduction, &result));
    return Tensor::adopt(result);
  }

  /// Returns `function(inputs)`, computed without gradients by the moving average of `network`.
  Map as_teacher(const char* network, const Function& function, const MapView& inputs) const {
    Map outputs;
    detail::check(
        host().teacher_call(context_, network, function.handle(), inputs.handle(), outputs.mutable_handle()));
    return outputs;
  }
  /// The same for a function from one tensor to one tensor, such as a layer.
  Tensor as_teacher(const char* network, std::function<Tensor(const Tensor&)> layer,
                    const Tensor& input) const {
    const Map inputs;
    inputs.set("input", input);
    return as_teacher(network, Function::of_tensor(std::move(layer)), inputs)["output"];
  }
#endif

  /// In sample(): the name of the user's file that input() holds, or "" if the user named none.
  std::string_view input_name() const { return context_->input_name; }
  /// In sample(): that file as a batch of one; or else real samples, the same ones each time.
  MapView input() const {
    const graft_map* batch = nullptr;
    detail::check(host().sample_input(context_, &batch));
    return MapView(batch);
  }
  /// Reports progress, and throws if the run is stopping. Call it in long loops.
  void progress(int64_t done, int64_t total) const { detail::check(host().progress(context_, done, total)); }

  /// images [N, C, H, W] in [0, 1] -> a PNG grid.
  void emit_images(const char* name, const Tensor& images, ImageLayout layout = {}) const {
    emit(GRAFT_ARTEFACT_IMAGE, name, images, layout, 0);
  }
  /// clips [N, C, L] in [-1, 1] -> WAV files.
  void emit_audio(const char* name, const Tensor& clips, int64_t sample_rate) const {
    emit(GRAFT_ARTEFACT_AUDIO, name, clips, {}, sample_rate);
  }
  void emit_text(const char* name, const std::string& text) const {
    emit(GRAFT_ARTEFACT_TEXT, name, text, {}, 0);
  }
  void emit_tensor(const char* name, const Tensor& tensor) const {
    emit(GRAFT_ARTEFACT_TENSOR, name, tensor, {}, 0);
  }

 private:
  Tensor draw(uint32_t distribution, uint32_t flags, const char* name, Ints shape, int64_t limit,
              int64_t index) const {
    const graft_draw request{
        sizeof(graft_draw),   distribution, flags, static_cast<uint32_t>(shape.items().size()), name,
        shape.items().data(), limit,        index};
    graft_tensor* tensor = nullptr;
    detail::check(host().draw(context_, &request, &tensor));
    return Tensor::adopt(tensor);
  }

  void emit(uint32_t kind, const char* name, const Arg& value, ImageLayout layout,
            int64_t sample_rate) const {
    const uint32_t flags = layout.animate ? GRAFT_ARTEFACT_ANIMATE : 0;
    const graft_artefact artefact{
        sizeof(graft_artefact), kind, name, value, flags, static_cast<uint32_t>(layout.columns), sample_rate};
    detail::check(host().emit(context_, &artefact));
  }

  graft_context* context_;
};

}  // namespace graft
