#include "data/dataset.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/system.h"
#include "data/field_shapes.h"

namespace graft::core {
namespace {

size_t cache_budget(const Section& section) {
  if (!section.flag("cache", false, "Keep decoded files in memory, up to a quarter of what the job may use."))
    return 0;
  return static_cast<size_t>(usable_memory() / 4);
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

/// Runs `action`, and starts the message of an InputError with the sample's name.
template <class Action>
void naming_sample(const Source& source, int64_t index, const Action& action) {
  try {
    action();
  } catch (const InputError& error) {
    throw InputError(source.name_of(index), ": ", error.what());
  }
}

}  // namespace

Dataset::Dataset(const Section& section, Registry& registry, const DataRole& role,
                 const InheritedOptions& transforms)
    : section_(section),
      source_(make_source(section, registry, role)),
      limit_(section.optional_integer("limit", Range::at_least(1),
                                      "Use only this many samples, a fixed random choice.")),
      cache_(cache_budget(section)),
      validates_(role.validates) {
  const auto part = [&](const char* name) {
    return InheritedOptions{transforms.values.value(name, Json::object()), transforms.origin,
                            transforms.saved};
  };
  if (source_->content() == Content::images)
    images_.emplace(section, part("image"), source_->may_hold_floats());
  if (source_->content() == Content::audio) audio_.emplace(section, part("audio"));
  if (source_->may_hold_floats()) {
    multi_label_ =
        section.read({.name = "multi_label",
                      .type = Option::Type::flag,
                      .help = "The field 'label' has a float for each class, which is 1 if that applies."}) ==
        true;
  }
}

Json Dataset::fixed_transforms() const {
  if (images_) return {{"image", images_->fixed_options()}};
  return audio_ ? Json{{"audio", audio_->fixed_options()}} : Json::object();
}

void Dataset::with_first_good(const std::function<void(int64_t)>& action) const {
  constexpr int64_t most_attempts = 1000;
  std::string first_reason;
  for (int64_t index = 0; index < std::min(size_, most_attempts); ++index) {
    try {
      action(index);
      return;
    } catch (const UnsuitableData&) {
      throw;
    } catch (const InputError& error) {
      if (index == 0) first_reason = error.what();
    }
  }
  if (size_ == 1) throw InputError(first_reason);
  throw InputError("none of the first ", std::min(size_, most_attempts), " samples of ", key(),
                   " can be read: ", first_reason);
}

void Dataset::open(const PriorData& prior, const ClassRule& rule) {
  const Json known = untransformed(prior.known);
  moves_arrays_ = !prior.rules_of_1_0;
  if (images_ && !prior.rules_of_1_0) images_->check_effect();
  if (images_ && validates_) images_->follow(known);
  if (images_) uncropped_ = images_->uncropped();
  source_->expect(images_ ? &*images_ : nullptr, audio_ ? &*audio_ : nullptr);
  description_ = source_->open(prior);
  source_size_ = description_["size"];
  if (source_size_ == 0) section_.fail("", "has no samples.");
  description_["size"] = size_ = std::min(source_size_, limit_.value_or(source_size_));
  if (multi_label_ || (validates_ && source_->may_hold_floats() && known.contains("multi_label"))) {
    const Array label = source_->read(0, Key(0)).fields["label"];
    if (label.dtype() != DType::f32 || label.shape().size() != 1)
      section_.fail("", "has several labels for a sample, so its field 'label' must be floats [N, classes].");
    description_["multi_label"] = 1;
    description_.emplace("classes", numbered_classes(label.shape()[0]));
  }
  settle_classes(known, rule);

  if (audio_) {
    int64_t rate = known.value("sample_rate", int64_t{0});
    Arrays unused;
    if (rate == 0)
      with_first_good([&](int64_t index) { rate = read_audio(stored_index(index), Key(0), unused).rate; });
    audio_->settle_rate(rate);
    audio_->describe(description_);
  }
  Sample first;
  if (source_->has_samples())
    with_first_good([&](int64_t index) { first = get_untransformed(index, Key(0)); });
  if (first.image) description_["shape.image"] = planar_shape(*first.image);
  for (const auto& [field, array] : first.fields) description_.emplace(shape_key(field), array.shape());
  if (images_) describe_pictures(*images_, first, known);
  own_description_ = description_;
  use_transforms(chain_);
}

void Dataset::use_transforms(std::shared_ptr<TransformChain> chain) {
  if (!source_->has_samples() && chain->changes_samples()) {
    section_.fail("transforms", "has one that works on single samples, but external data comes in batches.");
  } else if (is_open() && !source_->has_samples()) {
    chain->open_without_data(own_description_);
  } else if (is_open() && !chain->empty()) {
    with_first_good([&](int64_t index) {
      const Sample first = get_untransformed(index, Key(0));
      chain->open(own_description_, first, moving_fields(first));
    });
  }
  chain_ = std::move(chain);
  if (is_open()) description_ = chain_->empty() ? own_description_ : chain_->description();
}

void Dataset::require_samples() const {
  if (source_->has_samples()) return;
  throw InputError(section_.key("source"),
                   " is external: its batches come from a program that embeds graft, ",
                   "and this needs samples of its own. Give them, or name another source.");
}

void Dataset::settle_classes(const Json& known, const ClassRule& rule) {
  const ClassNames own = description_.value("classes", ClassNames());
  const ClassNames theirs = known.value("classes", ClassNames());
  classes_ = {own, {}};
  if (rule) {
    classes_ = rule(own, source_->stores_numbers());
  } else if (!own.empty() && !theirs.empty()) {
    const std::optional<ClassMap> matched = match_classes(own, source_->stores_numbers(), theirs);
    if (!matched) refuse_class(own, theirs);
    classes_ = *matched;
  }
  if (!classes_.names.empty()) description_["classes"] = classes_.names;
}

void Dataset::refuse_class(const ClassNames& own, const ClassNames& known) const {
  if (source_->stores_numbers() && are_numbered(own) && own.size() > known.size()) {
    section_.fail("",
                  str("has ", own.size(), " classes, but the training data has only ", known.size(), '.'));
  }
  const std::string name = unknown_classes(own, known).at(0);
  const int64_t label = std::ranges::find(own, name) - own.begin();
  std::string example;
  for (int64_t index = 0; index < source_size_ && example.empty() && source_->has_files(); ++index) {
    if (source_->label_of(index) == label) example = str(" See ", source_->name_of(index), '.');
  }
  const bool has_folders = !source_->stores_numbers() && !inventory().root.empty();
  section_.fail(
      "",
      str("has the class '", name, "', which is none of the model's (", join_some(known), ").", example,
          has_folders ? str(" If the folders are no classes, set ", section_.key("labels"), "=false.") : ""));
}

void Dataset::describe_pictures(const ImagePipeline& pipeline, const Sample& first, const Json& known) {
  const bool floats = !first.image;
  if (floats && !moves_arrays_) return;
  if (floats && !first.fields.contains("image")) {
    if (!pipeline.is_in_use()) return;
    section_.fail("",
                  str("has image transforms, but no field 'image' to apply them to. Give a field that name "
                      "with ",
                      section_.key("rename"), ", or remove them."));
  }
  if (floats && !pipeline.normalises()) return;
  if (!floats && moves_arrays_) pipeline.check_scale();

  const int64_t channels = description_["shape.image"][0];
  description_["mean"] = pipeline.mean(channels);
  description_["std"] = pipeline.deviation(channels);
  if (!floats) return;
  description_["float_pixels"] = 1;
  if (section_.has("mean") || section_.has("std") || known.contains("float_pixels")) return;
  // The scale was meant for pixels in [0, 1], and floats may have been normalised already.
  const Array stored = as_planes(read(first.index, Key(0)).fields.at("image"));
  if (const auto [least, most] = std::ranges::minmax(stored.as<float>()); least < -0.01 || most > 1.01) {
    section_.fail("", str("has pictures of floats from ", rounded(least), " to ", rounded(most),
                          ", but the model's mean and std are for pixels from 0 to 1. State ",
                          section_.key("mean"), " and std: 0 and 1 if they are normalised already."));
  }
}

void Dataset::require_every_class() const {
  if (!source_->has_files() || source_->label_of(0) < 0) return;
  std::map<int64_t, std::string> failures;  // By label: the first, or "" once a sample has been read.
  for (int64_t index = 0; index < size_; ++index) {
    const auto [entry, is_first] = failures.try_emplace(source_->label_of(stored_index(index)));
    if (!is_first && entry->second.empty()) continue;
    try {
      get(index, Key(0));
      entry->second.clear();
    } catch (const InputError& error) {
      if (is_first) entry->second = error.what();
    }
  }
  for (const auto& [label, reason] : failures) {
    if (reason.empty()) continue;
    const int64_t number = classes_.apply(scalar_array(label)).as<int64_t>()[0];
    section_.fail("",
                  str("has no readable sample of the class '", classes_.names.at(static_cast<size_t>(number)),
                      "': ", reason, ". Mend or exclude its files, or set data.max_bad_share=1."));
  }
}

int64_t Dataset::label_of(int64_t index) const {
  const int64_t own = source_->label_of(stored_index(index));
  return own < 0 || classes_.labels.empty() ? own : classes_.labels.at(static_cast<size_t>(own));
}

void Dataset::count_classes() {
  constexpr int64_t most_counted = 1 << 28;  // Generated data may have no end.
  if (size_ > most_counted || classes_.names.empty() || source_->label_of(0) < 0) return;
  std::vector<int64_t> counts(classes_.names.size());
  for (int64_t index = 0; index < size_; ++index) {
    if (const int64_t label = label_of(index); label >= 0) ++counts.at(static_cast<size_t>(label));
  }
  note("class_counts", counts);
}

void Dataset::balance_classes() {
  if (!description_.contains("class_counts")) {
    throw InputError("data.balance needs one class for each sample, and ", key(),
                     " does not list such labels.");
  }
  std::vector<std::vector<int64_t>> members(classes_.names.size());
  for (int64_t index = 0; index < size_; ++index) {
    if (const int64_t label = label_of(index); label >= 0)
      members.at(static_cast<size_t>(label)).push_back(index);
  }
  balanced_.emplace(std::move(members));
}

std::string Dataset::summary() const {
  std::string text = str(with_commas(size_), " samples");
  if (description_.contains("classes")) text += str(", ", description_["classes"].size(), " classes");
  if (description_.contains("sample_rate")) text += str(", ", description_["sample_rate"], " Hz");
  for (const auto& [field, shape] : field_shapes(description_))
    text += str(", ", field, ' ', shape_text(shape));
  return text;
}

int64_t Dataset::stored_index(int64_t index) const {
  return size_ == source_size_ ? index : permuted(Key(0) / "limit", index, source_size_);
}

Sample Dataset::get(int64_t index, Key key) const {
  Sample sample = get_untransformed(index, key, chain_->crops());
  naming_sample(*source_, sample.index,
                [&] { chain_->apply(sample, key, !validates_, audio_ ? audio_->mel() : nullptr); });
  return sample;
}

Sample Dataset::get_untransformed(int64_t index, Key key, bool whole) const {
  const int64_t stored = stored_index(index);
  if (images_) return get_image(stored, key, whole && uncropped_ ? *uncropped_ : *images_, *images_);
  if (audio_) return get_audio(stored, key, *audio_);
  return {.index = stored, .fields = read(stored, key).fields};
}

RawSample Dataset::read(int64_t index, Key key) const {
  RawSample raw = source_->read(index, key);
  const auto labels =
      raw.fields.find(raw.fields.contains("label") || !source_->must_move("mask") ? "label" : "mask");
  if (labels != raw.fields.end()) labels->second = classes_.apply(labels->second);
  return raw;
}

Sample Dataset::transform_array(int64_t index, Key key, const ImagePipeline& pipeline, RawSample raw) const {
  Sample sample{.index = index, .fields = std::move(raw.fields)};
  const auto floats = sample.fields.find("image");
  if (!raw.image && (floats == sample.fields.end() || !moves_arrays_ || !pipeline.is_in_use())) return sample;
  naming_sample(*source_, index, [&] {
    const Array planes = raw.image ? Array() : as_planes(floats->second);
    const ImagePlan plan =
        pipeline.plan(raw.image ? raw.image->size() : Size{planes.shape()[2], planes.shape()[1]}, key);
    if (raw.image) {
      sample.image = pipeline.apply(*raw.image, plan, pipeline.channels().value_or(raw.image->channels()));
    } else {
      floats->second = transform_planes(planes, pipeline, plan);
    }
    move_fields(sample, plan);
  });
  return sample;
}

void Dataset::move_fields(Sample& sample, const ImagePlan& plan) const {
  sample.plan = plan;
  for (auto& [name, field] : sample.fields) {
    if (source_->must_move(name) && !lies_on_picture(field.shape(), plan.full)) {
      throw InputError("its picture is ", plan.full.height, " pixels high and ", plan.full.width,
                       " wide, but its '", name, "' is ", shape_text(field.shape()));
    }
    if (moves_arrays_ && plan.moves_pixels() && name != "image" && !source_->is_fixed(name))
      field = moved_with_picture(field, plan);
  }
}

std::vector<std::string> Dataset::moving_fields(const Sample& first) const {
  std::vector<std::string> names;
  const Shape shape = own_description_.value("shape.image", Shape());
  if (shape.size() != 3) return names;
  const Size picture = first.plan ? first.plan->full : Size{shape[2], shape[1]};
  for (const auto& [name, field] : read(first.index, Key(0)).fields) {
    if (name != "image" && !source_->is_fixed(name) && lies_on_picture(field.shape(), picture))
      names.push_back(name);
  }
  return names;
}

Sample Dataset::get_image(int64_t index, Key key, const ImagePipeline& pipeline,
                          const ImagePipeline& for_floats) const {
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
  const auto finish = [&](const Image& image, Arrays fields) {
    if (!misfit.empty()) throw InputError(source_->name_of(index), ": ", misfit);
    Sample sample{index, pipeline.apply(image, plan, pipeline.channels().value_or(3)), std::move(fields)};
    naming_sample(*source_, index, [&] { move_fields(sample, plan); });
    return sample;
  };

  if (const std::optional<SampleCache::Entry> kept = cache_.find(index)) {
    const auto pixels = kept->decoded.find(make_plan(kept->full));
    if (pixels != kept->decoded.end()) return finish(Image(pixels->second), kept->fields);
  }
  RawSample raw = read(index, key);
  if (!raw.encoded) {
    const ImagePipeline& fitting = raw.image ? pipeline : for_floats;
    return transform_array(index, key, fitting, std::move(raw));
  }
  const Image image = decode_image(*raw.encoded, source_->name_of(index), make_plan);
  if (misfit.empty()) cache_.add(index, raw.fields, plan.full, plan.decode_scale, image.pixels);
  return finish(image, std::move(raw.fields));
}

Audio Dataset::read_audio(int64_t index, Key key, Arrays& fields) const {
  RawSample raw = read(index, key);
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
                            const ArrayAllocator& allocate, Arrays& batch) const {
  const Shape expected = sample_description().value(shape_key(field), samples[0].fields.at(field).shape());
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

Arrays Dataset::collate(const std::vector<Sample>& samples, const ArrayAllocator& given) const {
  const ArrayAllocator allocate =
      given ? given : [](DType dtype, const Shape& shape) { return Array(dtype, shape); };
  Arrays batch;
  if (samples.empty()) return batch;
  if (images_ && samples[0].image) {
    const Shape shape = sample_description()["shape.image"];
    const Array& stacked = batch["image"] = Array(DType::f32, with_sample_axis(samples.size(), shape));
    for (int64_t i = 0; const Sample& sample : samples) {
      const Image image = sample.image.value_or(Image());
      check_shape(sample, "image", planar_shape(image), shape);
      images_->normalise(image, stacked[i++]);
    }
  }
  for (const auto& [field, array] : samples[0].fields) collate_field(samples, field, allocate, batch);
  return batch;
}

std::optional<PackedPixels> Dataset::pack_pixels(const std::vector<Sample>& samples,
                                                 const ArrayAllocator& allocate) const {
  if (!images_ || samples.empty() || !samples[0].image) return std::nullopt;
  const Shape shape = sample_description()["shape.image"];
  PackedPixels packed{allocate(DType::u8, {std::ssize(samples), shape[1], shape[2], shape[0]}),
                      images_->levels(shape[0])};
  auto next = packed.bytes.as<uint8_t>().begin();
  for (const Sample& sample : samples)
    next = std::ranges::copy(sample.image.value_or(Image()).pixels.as<uint8_t>(), next).out;
  return packed;
}

}  // namespace graft::core
