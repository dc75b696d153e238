#include "data/dataset.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace graft::core {
namespace {

constexpr std::string_view shape_prefix = "shape.";

size_t cache_budget(const Section& section) {
  if (!section.flag("cache", false, "Keep decoded files in memory, up to a quarter of the machine's."))
    return 0;
  return static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE) / 4);
}

Shape planar_shape(const Image& image) { return {image.channels(), image.height(), image.width()}; }

Shape with_sample_axis(size_t count, const Shape& shape) {
  Shape whole(shape.size() + 1, static_cast<int64_t>(count));
  std::ranges::copy(shape, whole.begin() + 1);
  return whole;
}

/// Copies `from` into `to`, whose last axis may be longer, with zeros for the rest.
void copy_padded(const Array& from, const Array& to) {
  if (from.bytes() == to.bytes()) {
    if (to.bytes() > 0) std::memcpy(to.data(), from.data(), to.bytes());
    return;
  }
  std::memset(to.data(), 0, to.bytes());
  const size_t short_row = byte_count(from.dtype(), {from.shape().back()});
  const size_t long_row = byte_count(to.dtype(), {to.shape().back()});
  for (size_t row = 0; row * short_row < from.bytes(); ++row)
    std::memcpy(&to.as<char>()[row * long_row], &from.as<char>()[row * short_row], short_row);
}

}  // namespace

Dataset::Dataset(const Section& section, Registry& registry)
    : section_(section),
      source_(make_source(section, registry)),
      limit_(section.optional_integer("limit", Range::at_least(1),
                                      "Use only this many samples, a fixed random choice.")),
      cache_(cache_budget(section)) {
  if (source_->content() == Content::images) images_.emplace(section);
  if (source_->content() == Content::audio) audio_.emplace(section);
}

void Dataset::with_first_good(const std::function<void(int64_t)>& action) const {
  constexpr int64_t most_attempts = 1000;
  std::string first_reason;
  for (int64_t index = 0; index < std::min(size_, most_attempts); ++index) {
    try {
      action(index);
      return;
    } catch (const InputError& error) {
      if (index == 0) first_reason = error.what();
    }
  }
  throw InputError("none of the first ", std::min(size_, most_attempts), " samples of ", key(),
                   " can be read: ", first_reason);
}

void Dataset::open(const Json& training) {
  description_ = source_->open(training);
  source_size_ = description_["size"];
  if (source_size_ == 0) section_.fail("", "has no samples.");
  description_["size"] = size_ = std::min(source_size_, limit_.value_or(source_size_));
  if (training.contains("classes") && description_.contains("classes")) adopt_classes(training);

  if (audio_) {
    int64_t rate = training.contains("sample_rate") ? training["sample_rate"].get<int64_t>() : 0;
    Arrays unused;
    if (rate == 0)
      with_first_good([&](int64_t index) { rate = read_audio(stored_index(index), Key(0), unused).rate; });
    audio_->settle_rate(rate);
    audio_->describe(description_);
  }
  Sample first;
  with_first_good([&](int64_t index) { first = get(index, Key(0)); });
  if (first.image && images_) {
    description_["shape.image"] = planar_shape(*first.image);
    description_["mean"] = images_->mean(first.image->channels());
    description_["std"] = images_->deviation(first.image->channels());
  }
  for (const auto& [field, array] : first.fields)
    description_.emplace(str(shape_prefix, field), array.shape());
}

void Dataset::adopt_classes(const Json& training) {
  if (description_["classes"].size() > training["classes"].size()) {
    section_.fail("", str("has ", description_["classes"].size(), " classes, but the training data has only ",
                          training["classes"].size(), "."));
  }
  description_["classes"] = training["classes"];
}

std::string Dataset::summary() const {
  std::string text = str(with_commas(size_), " samples");
  if (description_.contains("classes")) text += str(", ", description_["classes"].size(), " classes");
  if (description_.contains("sample_rate")) text += str(", ", description_["sample_rate"], " Hz");
  for (const auto& [name, value] : description_.items()) {
    if (name.starts_with(shape_prefix))
      text += str(", ", name.substr(shape_prefix.size()), ' ', shape_text(value));
  }
  return text;
}

int64_t Dataset::stored_index(int64_t index) const {
  return size_ == source_size_ ? index : permuted(Key(0) / "limit", index, source_size_);
}

Sample Dataset::get(int64_t index, Key key) const {
  const int64_t stored = stored_index(index);
  if (images_) return get_image(stored, key, *images_);
  if (audio_) return get_audio(stored, key, *audio_);
  return {.index = stored, .fields = source_->read(stored, key).fields};
}

Sample Dataset::get_image(int64_t index, Key key, const ImagePipeline& pipeline) const {
  ImagePlan plan;
  std::string misfit;
  const auto make_plan = [&](Size full) {
    try {
      plan = pipeline.plan(full, key);
    } catch (const InputError& error) {
      misfit = error.what();  // Not thrown through the decoder.
    }
    return plan.decode_scale;
  };
  const auto finish = [&](const Image& image, int64_t usual_channels, Arrays fields) {
    if (!misfit.empty()) throw InputError(source_->name_of(index), ": ", misfit);
    return Sample{index, pipeline.apply(image, plan, pipeline.channels().value_or(usual_channels)),
                  std::move(fields)};
  };

  if (const std::optional<SampleCache::Entry> kept = cache_.find(index)) {
    const auto pixels = kept->decoded.find(make_plan(kept->full));
    if (pixels != kept->decoded.end()) return finish(Image(pixels->second), 3, kept->fields);
  }
  RawSample raw = source_->read(index, key);
  if (raw.image) {
    make_plan(raw.image->size());
    return finish(*raw.image, raw.image->channels(), std::move(raw.fields));
  }
  if (!raw.encoded) return {.index = index, .fields = std::move(raw.fields)};
  const Image image = decode_image(*raw.encoded, source_->name_of(index), make_plan);
  if (misfit.empty()) cache_.add(index, raw.fields, plan.full, plan.decode_scale, image.pixels);
  return finish(image, 3, std::move(raw.fields));
}

Audio Dataset::read_audio(int64_t index, Key key, Arrays& fields) const {
  RawSample raw = source_->read(index, key);
  fields = std::move(raw.fields);
  return raw.audio ? std::move(*raw.audio) : decode_audio(raw.encoded.value_or(""), source_->name_of(index));
}

Sample Dataset::get_audio(int64_t index, Key key, const AudioPipeline& pipeline) const {
  Sample sample{.index = index};
  Array clip;
  if (const std::optional<SampleCache::Entry> kept = cache_.find(index)) {
    sample.fields = kept->fields;
    clip = kept->decoded.at(1);
  } else {
    const auto samples =
        std::make_shared<std::vector<float>>(pipeline.at_rate(read_audio(index, key, sample.fields)));
    clip = Array(DType::f32, {std::ssize(*samples)}, std::shared_ptr<void>(samples, samples->data()));
    cache_.add(index, sample.fields, {}, 1, clip);
  }
  sample.fields.merge(pipeline.apply(clip.as<float>(), key));
  return sample;
}

void Dataset::check_shape(const Sample& sample, const std::string& field, const Shape& shape,
                          const Shape& expected) const {
  if (std::ranges::equal(shape, expected,
                         [](int64_t got, int64_t wanted) { return got == wanted || wanted < 0; }))
    return;
  throw InputError(source_->name_of(sample.index), ": its '", field, "' is ", shape_text(shape),
                   ", but that of the first sample of ", key(), " is ", shape_text(expected),
                   sample.image ? str(". Set ", section_.key("size"), " to bring all to one size.") : ".");
}

void Dataset::collate_field(const std::vector<Sample>& samples, const std::string& field,
                            const BatchAllocator& allocate, Arrays& batch) const {
  const Shape expected = description_.value(str(shape_prefix, field), samples[0].fields.at(field).shape());
  const DType dtype = samples[0].fields.at(field).dtype();
  const bool varies = !expected.empty() && expected.back() < 0;
  Shape longest = expected;
  for (const Sample& sample : samples) {
    const auto found = sample.fields.find(field);
    if (found == sample.fields.end() || found->second.dtype() != dtype) {
      throw InputError(source_->name_of(sample.index), " lacks the ", dtype_name(dtype), " field '", field,
                       "' that other samples have.");
    }
    check_shape(sample, field, found->second.shape(), expected);
    if (varies) longest.back() = std::max(longest.back(), found->second.shape().back());
  }

  const Array& stacked = batch[field] = allocate(dtype, with_sample_axis(samples.size(), longest));
  for (size_t i = 0; i < samples.size(); ++i)
    copy_padded(samples[i].fields.at(field), stacked[static_cast<int64_t>(i)]);
  if (!varies) return;
  const Array& lengths = batch[field + "_length"] = allocate(DType::i64, {std::ssize(samples)});
  for (size_t i = 0; i < samples.size(); ++i)
    lengths.as<int64_t>()[i] = samples[i].fields.at(field).shape().back();
}

Arrays Dataset::collate(const std::vector<Sample>& samples, const BatchAllocator& given) const {
  const BatchAllocator allocate =
      given ? given : [](DType dtype, const Shape& shape) { return Array(dtype, shape); };
  Arrays batch;
  if (samples.empty()) return batch;
  if (images_ && samples[0].image) {
    const Shape shape = description_["shape.image"];
    const Array& stacked = batch["image"] = allocate(DType::f32, with_sample_axis(samples.size(), shape));
    for (int64_t i = 0; const Sample& sample : samples) {
      const Image image = sample.image.value_or(Image());
      check_shape(sample, "image", planar_shape(image), shape);
      images_->normalise(image, stacked[i++]);
    }
  }
  for (const auto& [field, array] : samples[0].fields) collate_field(samples, field, allocate, batch);
  return batch;
}

}  // namespace graft::core
