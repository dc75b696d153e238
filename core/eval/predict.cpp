#include "eval/predict.h"

#include <algorithm>

#include "base/log.h"
#include "runtime/transfer.h"

namespace graft::core {
namespace {

/// An ImagePlan along one axis.
struct AxisPlan {
  int64_t full;
  int64_t source_start;
  int64_t source_length;
  int64_t resized;
  int64_t window_start;
  int64_t window_length;
  bool flip;
};

/// For each pixel of the picture, where its centre lands in a mask of this length; or -1.
std::vector<int64_t> places_in_mask(const AxisPlan& axis, int64_t length) {
  const auto real = [](int64_t number) { return static_cast<double>(number); };
  std::vector<int64_t> places(static_cast<size_t>(axis.full), -1);
  for (int64_t pixel = 0; pixel < axis.source_length; ++pixel) {
    const double resized = (real(pixel) + 0.5) * real(axis.resized) / real(axis.source_length);
    const double share = (resized - real(axis.window_start)) / real(axis.window_length);
    if (share < 0 || share >= 1) continue;
    const int64_t place = std::min(static_cast<int64_t>(share * real(length)), length - 1);
    places[static_cast<size_t>(axis.source_start + pixel)] = axis.flip ? length - 1 - place : place;
  }
  return places;
}

MaskFrame frame_of(const ImagePlan& plan, Size mask) {
  const auto& [full, source, resized, window, flip, decode_scale] = plan;
  return {places_in_mask({full.height, source.top, source.size.height, resized.height, window.top,
                          window.size.height, false},
                         mask.height),
          places_in_mask({full.width, source.left, source.size.width, resized.width, window.left,
                          window.size.width, flip},
                         mask.width)};
}

/// A copy, since the writer's threads read it while the model goes on.
Array stored_output(const Tensor& output) {
  return to_array(output.to(at::kCPU, prediction_type(output), /*non_blocking=*/false, /*copy=*/true));
}

/// Pictures and clips that the source has passed over for their format are inputs without a row.
int64_t report_left_out(const Dataset& data) {
  const SkippedFiles& left_out = data.inventory().left_out;
  if (const std::string text = left_out.text({SkipReason::foreign}); !text.empty())
    log::info("left out of the input: ", text);
  int64_t unusable = 0;
  for (const Json& group : left_out.save()) {
    if (group["kind"] != "unread") continue;
    const std::vector<std::string> names = group["files"];
    const int64_t count = group["count"];
    log::warn("graft does not read ", count, ' ', group["why"].get<std::string>(), ": ", join(names),
              count > std::ssize(names) ? ", ..." : "");
    if (has_image_extension(names.front()) || has_audio_extension(names.front())) unusable += count;
  }
  return unusable;
}

class Predictor {
 public:
  Predictor(const Experiment& experiment, const Dataset& data, const fs::path& input, int64_t step,
            PredictionWriter& writer)
      : experiment_(&experiment),
        data_(&data),
        input_(input),
        real_input_(input.empty() ? "" : normal_path(input)),
        step_(step),
        writer_(&writer) {}

  PredictionCounts run(const std::function<void(int64_t, int64_t)>& progress) {
    counts_.bad = report_left_out(*data_);
    const int64_t size = inference_batch_size(experiment_->settings(), 1);
    const int64_t count = (data_->size() + size - 1) / size;
    const auto range_of = [&](int64_t number) {
      return IndexRange{number * size, std::min(size, data_->size() - (number * size))};
    };
    const int64_t workers = experiment_->hardware.workers;
    Prefetcher batches([&](int64_t number) { return load(range_of(number)); }, count, workers,
                       workers * experiment_->data.loader.prefetch);
    for (int64_t number = 0; number < count; ++number) {
      progress(number * size, data_->size());
      std::optional<Batch> batch;
      try {
        batch = batches.next();
      } catch (const InputError&) {
        // Some sample does not fit into a batch with the others.
        const IndexRange range = range_of(number);
        for (int64_t index = range.first; index < range.first + range.count; ++index) add(load_alone(index));
      }
      if (batch) add(*batch);
    }
    return counts_;
  }

 private:
  Key seed() const { return Key(experiment_->settings().seed); }
  Batch load(IndexRange range) const { return plain_batch(*data_, seed(), range, allocate_); }

  Batch load_alone(int64_t index) const {
    try {
      return load({index, 1});
    } catch (const InputError& error) {
      return {.bad = {{index, error.what()}}};
    }
  }

  void add(const Batch& batch) {
    for (const BadSample& bad : batch.bad) log::warn(bad.reason);
    counts_.bad += std::ssize(batch.bad);
    if (batch.size == 0) return;

    NamedTensors tensors = upload(batch.fields, batch.pixels);
    const Map outputs =
        predict_rows(*experiment_, tensors, data_->transforms(), {batch.first, batch.size}, step_);

    const Tensor images = tensors.contains("image") ? tensors.at("image") : Tensor();

    Predictions made;
    for (const int64_t index : batch.indices) add_path(data_->name_of(index), made);
    for (const auto& [name, value] : outputs.entries)
      made.outputs.emplace_back(name, stored_output(value.tensor()));
    if (const Tensor masks = outputs.tensor("mask"); masks.defined())
      made.frames = frames_of(batch, images, {masks.size(2), masks.size(1)});
    if (outputs.find("label") == nullptr) made.labels = labels_of(batch);
    writer_->add(made);
    counts_.done += batch.size;
  }

  void add_path(const std::string& name, Predictions& made) const {
    const size_t length = real_input_.size();
    const bool in_input = length > 0 && name.starts_with(real_input_);
    if (in_input && name[length] == '/') {
      made.paths.push_back(input_ / made.short_paths.emplace_back(name.substr(length + 1)));
      return;
    }
    // A shard's members follow a colon.
    const bool is_input = in_input && (name.size() == length || name[length] == ':');
    made.paths.push_back(is_input ? input_.string() + name.substr(length) : name);
    made.short_paths.push_back(name.substr(name.find_last_of("/:") + 1));
  }

  /// None if the masks cannot be traced back to pictures, as when a transform plugin has changed their size.
  static std::vector<MaskFrame> frames_of(const Batch& batch, const Tensor& images, Size mask) {
    std::vector<MaskFrame> frames;
    if (!images.defined() || images.dim() != 4 || std::ssize(batch.plans) != batch.size) return frames;
    for (const ImagePlan& plan : batch.plans) {
      if (plan.window.size != Size{images.size(3), images.size(2)}) return {};
      frames.push_back(frame_of(plan, mask));
    }
    return frames;
  }

  std::optional<Array> labels_of(const Batch& batch) const {
    const auto labels = batch.fields.find("label");
    if (labels == batch.fields.end() || labels->second.shape().size() > 2) return std::nullopt;
    return data_->description().contains("multi_label") ? to_array(to_tensor(labels->second).ge(0.5))
                                                        : labels->second;
  }

  const Experiment* experiment_;
  const Dataset* data_;
  fs::path input_;
  std::string real_input_;  ///< As sources spell it.
  int64_t step_;
  PredictionWriter* writer_;
  ArrayAllocator allocate_ = batch_allocator();
  PredictionCounts counts_;
};

}  // namespace

at::ScalarType prediction_type(const Tensor& output) {
  if (output.scalar_type() == at::kBool) return at::kBool;
  return output.is_floating_point() ? at::kFloat : at::kLong;
}

Map predict_rows(const Experiment& experiment, NamedTensors& tensors, const TransformChain& transforms,
                 IndexRange samples, int64_t step) {
  const Key key = Key(experiment.settings().seed) / "validate";
  seed_generator(key / samples.first);
  Call transforming = make_call(experiment, step);
  transforming.draws = key;
  tensors = transform_batch(tensors, samples, transforms, transforming);
  const Map batch = to_map(tensors);
  Map carried;
  Call call = make_call(experiment, step, {false, &batch, samples, &carried, key});
  return experiment.model().predict(call);
}

PredictionCounts predict(const Experiment& experiment, const Dataset& data, const fs::path& input,
                         int64_t step, PredictionWriter& writer,
                         const std::function<void(int64_t, int64_t)>& progress) {
  const InferenceScope scope(experiment);
  return Predictor(experiment, data, input, step, writer).run(progress);
}

}  // namespace graft::core
