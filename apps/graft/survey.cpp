#include "survey.h"

#include <cmath>

#include "base/system.h"
#include "batch_picture.h"
#include "common/progress_bar.h"
#include "weights/weights.h"

namespace graft::core {
namespace {

/// As RGB in [0, 1], over the top left `part`.
std::vector<double> mean_colour(const Image& image, Size part) {
  std::vector<double> sums(3);
  for (int64_t y = 0; y < part.height; ++y) {
    for (int64_t x = 0; x < part.width; ++x) {
      for (int64_t c = 0; c < 3; ++c)
        sums[static_cast<size_t>(c)] += image.row(y)[(x * image.channels()) + (c % image.channels())];
    }
  }
  for (double& sum : sums) sum /= 255 * static_cast<double>(part.width * part.height);
  return sums;
}

Json describe_image(const Image& image) {
  return {{"kind", "image"},
          {"width", image.width()},
          {"height", image.height()},
          {"mean", mean_colour(image, image.size())},
          {"top_left_mean", mean_colour(image, {(image.width() + 1) / 2, (image.height() + 1) / 2})}};
}

Json describe_audio(const Audio& audio) {
  double squares = 0;
  for (const double sample : audio.samples) squares += sample * sample;
  return {{"kind", "audio"},
          {"frames", audio.samples.size()},
          {"rate", audio.rate},
          {"channels", audio.stored_channels},
          {"rms", std::sqrt(squares / static_cast<double>(audio.samples.size()))}};
}

Json describe_tensors(const Weights& weights) {
  Json tensors = Json::object();
  for (const auto& [name, array] : weights.tensors) {
    const Tensor stored = to_tensor(array);
    const Array wide = to_array((stored.is_complex() ? stored.abs() : stored).to(at::kDouble));
    double sum = 0;
    double weighted_sum = 0;
    for (double place = 1; const double value : wide.as<double>()) {
      sum += value;
      weighted_sum += value * place++;
    }
    append_member(tensors, name,
                  {{"dtype", dtype_name(array.dtype())},
                   {"shape", array.shape()},
                   {"sum", sum},
                   {"weighted_sum", weighted_sum}});
  }
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"kind", "weights"},
          {"format", weights.format},
          {"under", or_null(weights.under)},
          {"prefix", or_null(weights.prefix)},
          {"tensors", tensors}};
}

/// The classes that a batch of one sample has: by its label, its several labels or its mask.
std::set<int64_t> classes_in(const Arrays& sample) {
  const auto field = sample.find(sample.contains("label") ? "label" : "mask");
  std::set<int64_t> classes;
  if (field == sample.end()) return classes;
  const Array& values = field->second;
  if (values.dtype() == DType::i64) {
    for (const int64_t label : values.as<int64_t>()) classes.insert(label);
  } else if (values.dtype() == DType::f32 && values.shape().size() == 2) {
    for (int64_t label = 0; const float share : values.as<float>()) {
      if (share > 0.5F) classes.insert(label);
      ++label;
    }
  }
  return classes;
}

/// Reads every sample.
Json scan_dataset(const Dataset& data, uint64_t seed) {
  constexpr int64_t chunk = 16;
  const int64_t count = (data.size() + chunk - 1) / chunk;
  const auto read = [&](int64_t number) {
    Batch batch;
    std::vector<int64_t> labels;
    for (int64_t index = number * chunk; index < std::min(data.size(), (number + 1) * chunk); ++index) {
      try {
        const Arrays one = data.collate({data.get(index, Key(seed) / index)});
        std::ranges::copy(classes_in(one), std::back_inserter(labels));
      } catch (const InputError& error) {
        batch.bad.push_back({index, error.what()});
      }
    }
    std::ranges::copy(
        labels, (batch.fields["label"] = Array(DType::i64, {std::ssize(labels)})).as<int64_t>().begin());
    return batch;
  };

  Json found = data.description();
  std::vector<int64_t> class_sizes(found.value("classes", Json::array()).size());
  found["left_out"] = data.inventory().left_out.save();
  found["bad"] = Json::array();
  ProgressBar bar;
  Prefetcher batches(read, count, usable_cores(), int64_t{4} * usable_cores());
  for (int64_t number = 0; number < count; ++number) {
    bar.show(data.key(), number * chunk, data.size(), "");
    const Batch batch = batches.next();
    for (const BadSample& bad : batch.bad) found["bad"].push_back(bad.reason);
    for (const int64_t label : batch.fields.at("label").as<int64_t>()) {
      if (label >= 0 && label < std::ssize(class_sizes)) ++class_sizes[static_cast<size_t>(label)];
    }
  }
  if (!class_sizes.empty()) found["class_sizes"] = class_sizes;
  return found;
}

}  // namespace

Json inspect_file(const fs::path& path) {
  const std::string extension = lower_case(path.extension());
  if (fs::is_directory(path) || extension == ".yaml" || extension == ".yml") return nullptr;
  const Content content = content_of(path);
  if (content == Content::images) return describe_image(decode_image(read_file(path), path));
  if (content == Content::tensors) return describe_tensors(read_weights(path));
  return describe_audio(decode_audio(read_file(path), path));
}

Json inspect_config(const ConfigArguments& arguments, const fs::path& picture) {
  Experiment experiment(load_for_training(arguments));
  experiment.data.tolerate_unreadable();
  const Dataset& data = experiment.data.train();
  Json found = {{"kind", "config"}, {"train", scan_dataset(data, experiment.settings().seed)}};
  if (experiment.data.has_val())
    found["val"] = scan_dataset(experiment.data.val(), experiment.settings().seed);

  if (const std::optional<Image> grid = draw_training_batch(experiment)) {
    make_folder(picture.parent_path());
    write_file(picture, encode_png(*grid));
    found["picture"] = picture.string();
  }
  return found;
}

}  // namespace graft::core
