#include "data/transforms/chain.h"

#include "abi/call.h"
#include "data/field_shapes.h"
#include "data/transforms/mel.h"
#include "plugin/instance.h"
#include "runtime/modes.h"

namespace graft::core {
namespace {

constexpr std::string_view untransformed_prefix = "untransformed.";

/// Tensor::clone() would start a team of compute threads in each of the loader's.
Tensor copy_of(const Array& array) {
  const Array copy(array.dtype(), array.shape());
  std::ranges::copy(array.as<char>(), copy.as<char>().begin());
  return to_tensor(copy);
}

/// Copies, since a source or the cache may still hold the memory.
Map sample_tensors(const Sample& sample) {
  Map tensors;
  if (sample.image) tensors.set("image", copy_of(sample.image->pixels).permute({2, 0, 1}));
  for (const auto& [name, array] : sample.fields) tensors.set(name, copy_of(array));
  return tensors;
}

void describe_shapes(const Map& sample, Json& description) {
  for (const auto& [name, value] : sample.entries) {
    Json& stated = description[shape_key(name)];
    Shape shape = value.tensor().sizes().vec();
    if (!shape.empty() && !stated.empty() && stated.back() == -1) shape.back() = -1;
    stated = shape;
  }
}

Sample sample_of_zeros(const Json& description) {
  const auto zeros = [](DType dtype, Shape shape) {
    constexpr int64_t some_length = 4096;
    std::ranges::replace(shape, -1, some_length);
    Array array(dtype, std::move(shape));
    std::ranges::fill(array.as<char>(), 0);
    return array;
  };
  Sample blank;
  for (const auto& [field, shape] : field_shapes(description)) {
    if (field == "image" && description.contains("mean") && shape.size() == 3) {
      blank.image = Image(zeros(DType::u8, {shape[1], shape[2], shape[0]}));
    } else {
      const bool has_classes = (field == "label" || field == "mask") && !description.contains("multi_label");
      blank.fields[field] = zeros(has_classes ? DType::i64 : DType::f32, shape);
    }
  }
  return blank;
}

/// Computes "mel" again whenever a transform has changed "audio" alone.
class MelFollower {
 public:
  MelFollower(const MelSpectrogram& spectrogram, const Map& sample)
      : spectrogram_(&spectrogram), audio_(sample.tensor("audio")), mel_(sample.tensor("mel")) {}

  void follow(Map& sample, const std::string& transform) {
    const bool has_other_audio = !sample.tensor("audio").is_same(audio_);
    if (!sample.tensor("mel").is_same(mel_)) {
      mel_changed_by_ = transform;
    } else if (has_other_audio && !mel_changed_by_.empty()) {
      throw Error("the transform '", transform,
                  "' changes the audio, from which the mel is computed, so it must come before '",
                  mel_changed_by_, "', which changes the mel.");
    } else if (has_other_audio) {
      sample.set("mel",
                 to_tensor((*spectrogram_)(to_array(sample.tensor("audio").to(at::kFloat)).as<float>())));
    }
    audio_ = sample.tensor("audio");
    mel_ = sample.tensor("mel");
  }

 private:
  const MelSpectrogram* spectrogram_;
  Tensor audio_;
  Tensor mel_;
  std::string mel_changed_by_;
};

}  // namespace

class TransformChain::Transform : public InstanceOf<graft_transform> {
 public:
  Transform(const Component& component, const Section& options, size_t position)
      : InstanceOf(component, options), position_(static_cast<int64_t>(position)) {
    check("its table of hooks", [&] {
      if ((table.on_sample == nullptr) == (table.on_batch == nullptr))
        throw Error("it must have exactly one of on_sample and on_batch");
    });
  }

  void open(Json& description) const {
    const c10::AutoGradMode no_gradients(false);
    Map data = to_map(description);
    try {
      call("open", table.open, &data);
    } catch (const InputError& error) {
      throw UnsuitableData(error.what());
    }
    check("open", [&] {
      const Json after = to_object(data);
      if (after.value("size", Json()) != description.value("size", Json()))
        throw Error("it must not change \"size\"");
      description = after;
    });
  }

  /// `picture` is the sample's 8-bit picture, if it has one.
  void on_sample(Map& sample, const std::optional<Image>& picture, Key key, bool training) const {
    Call context;
    context.training = training ? 1 : 0;
    context.batch_size = 1;
    context.draws = key / "transform" / position_;
    call("on_sample", table.on_sample, &context, &sample);
    check("on_sample", [&] {
      to_tensors(sample);
      const Tensor image = sample.tensor("image");
      if (picture &&
          (image.scalar_type() != at::kByte || image.dim() != 3 || image.size(0) != picture->channels()))
        throw Error("'image' must stay uint8 [", picture->channels(), ", H, W], but it is ", summary(image));
    });
  }

  void on_batch(Call context, Map& batch) const {
    context.draws = context.draws / "transform" / position_;
    context.batch = &batch;
    call("on_batch", table.on_batch, &context, &batch);
    check("on_batch", [&] {
      for (const auto& [name, tensor] : to_tensors(batch)) {
        if (tensor.dim() == 0 || tensor.size(0) != context.batch_size) {
          throw Error("'", name, "' must have a row for each of the ", context.batch_size,
                      " samples, but it is ", summary(tensor));
        }
      }
    });
  }

 private:
  int64_t position_;
};

TransformChain::TransformChain(const std::vector<Section>& entries, const ComponentFinder& find,
                               bool only_preprocessing) {
  for (size_t position = 0; const Section& entry : entries) {
    const std::string use =
        entry.text("use", Section::required, "The transform; `graft plugins` lists them.");
    auto transform =
        std::make_shared<const Transform>(find("transform", entry.key(), use), entry, position++);
    if (only_preprocessing && (transform->table.flags & GRAFT_TRANSFORM_PREPROCESSING) == 0) continue;
    if (only_preprocessing) inherited_.push_back(position - 1);
    const bool takes_samples = transform->table.on_sample != nullptr;
    if (takes_samples && !on_batches_.empty()) {
      entry.fail("use", str("is '", use, "', which works on samples, so it must come before '",
                            on_batches_.front()->name(), "', which works on batches."));
    }
    crops_ = crops_ || (takes_samples && (transform->table.flags & GRAFT_TRANSFORM_CROPS) != 0);
    (takes_samples ? on_samples_ : on_batches_).push_back(std::move(transform));
  }
}

void TransformChain::open_without_data(const Json& built_for) {
  if (empty() || !description_.is_null()) return;
  const Json description = untransformed(built_for);
  open(description, changes_samples() ? sample_of_zeros(description) : Sample());
}

void TransformChain::open(const Json& description, const Sample& first,
                          const std::vector<std::string>& moving) {
  if (!description_.is_null()) return;
  Json now = description;
  const bool is_lent = !moving.empty() && now.emplace("moves_with_image", moving).second;
  {
    const CpuScope on_cpu;
    const c10::AutoGradMode no_gradients(false);
    Map tensors = sample_tensors(first);
    for (const auto& transform : on_samples_) {
      transform->open(now);
      transform->on_sample(tensors, first.image, Key(0), /*training=*/false);
      describe_shapes(tensors, now);
    }
  }
  sample_description_ = now;
  for (const auto& transform : on_batches_) transform->open(now);
  if (is_lent) now.erase("moves_with_image");
  for (const auto& [key, before] : description.items()) {
    if (now[key] != before) now[str(untransformed_prefix, key)] = before;
  }
  description_ = std::move(now);
}

void TransformChain::apply(Sample& sample, Key key, bool training, const MelSpectrogram* mel) const {
  if (on_samples_.empty()) return;
  const CpuScope on_cpu;
  const c10::AutoGradMode no_gradients(false);
  const AutocastScope no_autocast(false);
  Map tensors = sample_tensors(sample);
  std::optional<MelFollower> follower;
  if (mel != nullptr) follower.emplace(*mel, tensors);
  for (const auto& transform : on_samples_) {
    transform->on_sample(tensors, sample.image, key, training);
    if (follower) follower->follow(tensors, transform->name());
  }
  for (const auto& [name, tensor] : to_tensors(tensors)) {
    if (sample.image && name == "image") {
      sample.image = Image(to_array(tensor.permute({1, 2, 0})));
    } else {
      sample.fields[name] = to_array(tensor);
    }
  }
}

void TransformChain::apply(const Call& call, Map& batch) const {
  const c10::AutoGradMode no_gradients(false);
  const AutocastScope no_autocast(false);
  for (const auto& transform : on_batches_) transform->on_batch(call, batch);
}

DataTransforms::DataTransforms(const Section& data, const ComponentFinder& find) {
  const char* help = "Plugins that change samples or batches, in this order.";
  const std::vector<Section> for_training = data["train"].items("transforms", help);
  const std::vector<Section> for_validation = data["val"].items("transforms", help);
  train = std::make_shared<TransformChain>(for_training, find);
  val = data["val"].has("transforms")
            ? std::make_shared<TransformChain>(for_validation, find)
            : std::make_shared<TransformChain>(for_training, find, /*only_preprocessing=*/true);
}

Json untransformed(Json description) {
  for (const std::string& key : keys_of(description)) {
    if (!key.starts_with(untransformed_prefix)) continue;
    Json before = std::move(description[key]);
    description.erase(key);
    description[key.substr(untransformed_prefix.size())] = std::move(before);
  }
  return description;
}

}  // namespace graft::core
