#include "data/input_files.h"

#include <algorithm>

#include "base/error.h"
#include "data/file_list.h"
#include "io/weights.h"

namespace graft::core {
namespace {

Arrays read_input_picture(const fs::path& path, const ImagePipeline& like, const Shape& shape, bool fit) {
  const ImagePipeline pipeline = like.for_input(fit ? std::optional(Size{shape[2], shape[1]}) : std::nullopt);
  ImagePlan plan;
  const Image decoded = decode_image(read_file(path), path, [&](Size full) {
    plan = pipeline.plan(full, Key(0));
    return plan.decode_scale;
  });
  const Image image = pipeline.apply(decoded, plan, shape[0]);
  const Array batch(DType::f32, {1, image.channels(), image.height(), image.width()});
  pipeline.normalise(image, batch[0]);
  return {{"image", batch}};
}

Arrays read_input_clip(const fs::path& path, const AudioPipeline& like, const Json& description, bool fit) {
  const int64_t length = description.value("shape.audio", Shape{-1}).back();
  const AudioPipeline pipeline =
      like.for_input(description.at("sample_rate"), fit && length > 0 ? std::optional(length) : std::nullopt);
  Arrays batch;
  for (const auto& [field, one] :
       pipeline.apply(pipeline.at_rate(decode_audio(read_file(path), path)), Key(0))) {
    const Array& stacked = batch[field] = Array(DType::f32, {1, one.shape()[0], one.shape()[1]});
    std::ranges::copy(one.as<float>(), stacked.as<float>().begin());
    if (length > 0) continue;
    (batch[field + "_length"] = Array(DType::i64, {1})).as<int64_t>()[0] = one.shape()[1];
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

}  // namespace

InputSettings::InputSettings(const Section& sample)
    : path(sample.path("input", false,
                       "A picture, clip or tensor file for the model to work on, or a folder of them.")),
      fit(sample.flag("fit", true,
                      "Bring each input to the size of the training data; false keeps its own.")) {}

std::vector<InputFile> list_input(const fs::path& path) {
  if (!fs::exists(path)) throw InputError("the input ", path, " does not exist");
  if (!fs::is_directory(path)) return {{path, path.stem()}};
  const StringList names = list_files(path, [](const std::string& name) {
    return has_extension_of(Content::images, name) || has_extension_of(Content::audio, name) ||
           has_extension_of(Content::tensors, name);
  });
  if (names.size() == 0) throw InputError("the input ", path, " has no pictures, clips or tensor files");

  std::vector<InputFile> files;
  files.reserve(names.size());
  std::set<std::string> taken;
  for (size_t i = 0; i < names.size(); ++i) {
    std::string stem = fs::path(names[i]).replace_extension();
    std::ranges::replace(stem, '/', '-');
    std::string label = stem;
    for (int number = 2; !taken.insert(label).second; ++number) label = str(stem, '-', number);
    files.push_back({path / names[i], label});
  }
  return files;
}

Arrays read_input(const fs::path& path, const Dataset* data, const Json& description, bool fit) {
  const Content content = content_of(path);
  if (content == Content::tensors) return read_input_tensors(path);
  if (data != nullptr && content == Content::images && description.contains("shape.image")) {
    if (const std::optional<ImagePipeline>& pipeline = data->image_pipeline())
      return read_input_picture(path, *pipeline, description["shape.image"], fit);
  }
  if (data != nullptr && content == Content::audio && description.contains("sample_rate")) {
    if (const std::optional<AudioPipeline>& pipeline = data->audio_pipeline())
      return read_input_clip(path, *pipeline, description, fit);
  }
  if (content == Content::audio && !has_extension_of(content, path.string()))
    throw InputError(path, " is not a picture, a clip or a tensor file");
  const char* what = content == Content::images ? "picture" : "clip";
  throw InputError(path, " is a ", what, ", but the model's data has no ", what, 's');
}

}  // namespace graft::core
