#include "data/input_files.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "weights/weights.h"

namespace graft::core {
namespace {

/// The sample's fields after the transforms on samples, as a batch of one.
Arrays transformed_alone(Sample& sample, TransformChain& chain, const Json& description,
                         const MelSpectrogram* mel = nullptr) {
  if (!chain.empty()) chain.open(description, sample);
  chain.apply(sample, Key(0), /*training=*/false, mel);
  Arrays batch;
  for (const auto& [field, one] : sample.fields) {
    Shape shape = one.shape();
    shape.insert(shape.begin(), 1);
    std::ranges::copy(one.as<char>(), (batch[field] = Array(one.dtype(), shape)).as<char>().begin());
  }
  return batch;
}

/// `decode` is as decode_image().
Arrays input_picture(const std::function<Image(const ScaleHint&)>& decode, const ImagePipeline& like,
                     TransformChain& chain, const Json& description, bool fit) {
  const Shape shape = description["shape.image"];
  ImagePipeline pipeline = like.for_input(fit ? std::optional(Size{shape.at(2), shape.at(1)}) : std::nullopt);
  pipeline.follow(description);
  ImagePlan plan;
  const Image decoded = decode([&](Size full) {
    plan = pipeline.plan(full, Key(0));
    return plan.decode_scale;
  });
  Sample sample{.image = pipeline.apply(decoded, plan, shape[0])};
  Arrays batch = transformed_alone(sample, chain, description);
  const Image image = sample.image.value_or(Image());
  pipeline.normalise(
      image, (batch["image"] = Array(DType::f32, {1, image.channels(), image.height(), image.width()}))[0]);
  return batch;
}

Arrays read_input_clip(const fs::path& path, const AudioPipeline& like, TransformChain& chain,
                       const Json& description, bool fit) {
  const int64_t length = description.value("shape.audio", Shape{-1}).back();
  const AudioPipeline pipeline =
      like.for_input(description.at("sample_rate"), fit && length > 0 ? std::optional(length) : std::nullopt);
  Sample sample{.fields = pipeline.apply(pipeline.at_rate(decode_audio(read_file(path), path)), Key(0))};
  Arrays batch = transformed_alone(sample, chain, description, pipeline.mel());
  for (const auto& [field, one] : sample.fields) {
    if (length <= 0 && !one.shape().empty())
      (batch[field + "_length"] = Array(DType::i64, {1})).as<int64_t>()[0] = one.shape().back();
  }
  return batch;
}

Arrays read_input_tensors(const fs::path& path) {
  Weights file = read_weights(path);
  // These formats have no name for a lone tensor, and the readers take the file's.
  if (file.format != "safetensors" && file.tensors.size() == 1 && file.tensors.contains(path.stem()))
    return {{"tensor", file.tensors.begin()->second}};
  return std::move(file.tensors);
}

/// The path without its ending, with "-" between folders.
std::string plain_label(const std::string& relative) {
  std::string stem = fs::path(relative).replace_extension();
  std::ranges::replace(stem, '/', '-');
  return stem;
}

/// The whole path, which no other file has, with "/" written as in a URL.
std::string full_label(const std::string& relative) {
  std::string label;
  for (const char letter : relative) {
    if (letter == '/' || letter == '%') {
      label += letter == '/' ? "%2F" : "%25";
    } else {
      label += letter;
    }
  }
  return label;
}

/// Cuts a label that leaves no room for the rest of a file's name, and marks it with a hash of its path.
InputFile labelled(const fs::path& path, const std::string& label, bool must_mark = false) {
  constexpr size_t longest = 180;
  if (label.size() <= longest && !must_mark) return {path, label};
  size_t end = std::min(label.size(), longest - 9);
  while (end > 0 && end < label.size() && (label[end] & 0xC0) == 0x80) --end;  // Not within a character.
  return {path, str(label.substr(0, end), '~', hash_of(path.string()).substr(0, 8)), true};
}

}  // namespace

InputSettings::InputSettings(const Section& sample)
    : path(sample.path("input", false,
                       "A picture, clip or tensor file for the model to work on, or a folder of them.")),
      fit(sample.flag("fit", true,
                      "Bring each input to the size of the training data; false keeps its own.")) {}

std::vector<InputFile> list_input(const fs::path& path) {
  if (!fs::exists(path)) throw InputError("the input ", path, " does not exist");
  if (!fs::is_directory(path)) return {labelled(path, path.stem())};
  std::vector<std::string> names;
  std::map<std::string, int> uses;
  SkippedFiles left_out;
  const auto file = [&](const std::string& name, uint64_t /*identity*/) {
    if (has_extension_of(Content::images, name) || has_extension_of(Content::audio, name) ||
        has_extension_of(Content::tensors, name)) {
      ++uses[plain_label(names.emplace_back(name))];
    } else {
      left_out.add_by_ending(name, SkipReason::foreign);
    }
  };
  walk_files(path, {file, [](const std::string& /*hidden*/) {}});
  if (names.empty()) throw InputError("the input ", path, " has no pictures, clips or tensor files");
  if (left_out.count(SkipReason::foreign) > 0)
    log::info("left out of ", path, ": ", left_out.text({SkipReason::foreign}));

  std::vector<InputFile> files;
  files.reserve(names.size());
  for (const std::string& name : names) {
    const bool clashes = uses.at(plain_label(name)) > 1;
    const std::string label = clashes ? full_label(name) : plain_label(name);
    files.push_back(labelled(path / name, label, clashes && uses.contains(label)));
  }
  return files;
}

Arrays prepare_picture(const Image& picture, const Dataset* data, TransformChain& chain,
                       const Json& description, bool fit) {
  const auto decode = [&](const ScaleHint& hint) {
    hint(picture.size());
    return picture;
  };
  const std::optional<ImagePipeline> none;
  if (const std::optional<ImagePipeline>& pipeline = data == nullptr ? none : data->image_pipeline())
    return input_picture(decode, *pipeline, chain, description, fit);
  throw InputError("the model's source prepares its pictures by itself, so give them as normalised floats");
}

Arrays read_input(const fs::path& path, const Dataset* data, TransformChain& chain, const Json& built_for,
                  bool fit) {
  const Json description = untransformed(built_for);
  const Content content = content_of(path);
  if (content == Content::tensors) return read_input_tensors(path);
  if (data != nullptr && content == Content::images && description.contains("shape.image")) {
    const auto decode = [&](const ScaleHint& hint) { return decode_image(read_file(path), path, hint); };
    if (const std::optional<ImagePipeline>& pipeline = data->image_pipeline())
      return input_picture(decode, *pipeline, chain, description, fit);
  }
  if (data != nullptr && content == Content::audio && description.contains("sample_rate")) {
    if (const std::optional<AudioPipeline>& pipeline = data->audio_pipeline())
      return read_input_clip(path, *pipeline, chain, description, fit);
  }
  if (content == Content::audio && !has_extension_of(content, path.string()))
    throw InputError(path, " is not a picture, a clip or a tensor file");
  const char* what = content == Content::images ? "picture" : "clip";
  throw InputError(path, " is a ", what, ", but the model's data has no ", what, 's');
}

}  // namespace graft::core
