// tensors: safetensors or .npy files whose first axis counts the samples. Rows are read on demand.
#include <algorithm>

#include "base/error.h"
#include "data/field_shapes.h"
#include "data/sources/source.h"
#include "data/transforms/image_pipeline.h"
#include "weights/safetensors.h"

namespace graft::core {
namespace {

template <class From, class To>
Array converted(const Array& array, DType dtype) {
  Array result(dtype, array.shape());
  std::ranges::transform(array.as<From>(), result.as<To>().begin(),
                         [](From value) { return static_cast<To>(value); });
  return result;
}

/// NumPy's defaults are not those of models: they compute in float32, and take labels as int64.
Array as_models_expect(const std::string& field, Array array) {
  if (array.dtype() == DType::f64) return converted<double, float>(array, DType::f32);
  if (field != "label") return array;
  switch (array.dtype()) {
    case DType::u8:
      return converted<uint8_t, int64_t>(array, DType::i64);
    case DType::i8:
      return converted<int8_t, int64_t>(array, DType::i64);
    case DType::i16:
      return converted<int16_t, int64_t>(array, DType::i64);
    case DType::i32:
      return converted<int32_t, int64_t>(array, DType::i64);
    default:
      return array;
  }
}

/// From 8-bit [H, W], [H, W, C] or [C, H, W], with 1 or 3 channels.
Image as_image(const Array& array) {
  const Shape& shape = array.shape();
  const auto colours = [](int64_t length) { return length == 1 || length == 3; };
  const uint8_t* pixels = array.as<uint8_t>().data();
  if (array.size() > 0 && shape.size() == 2) return from_planes(pixels, {shape[1], shape[0]}, 1);
  if (array.size() > 0 && shape.size() == 3 && colours(shape[2])) return Image(array);
  if (array.size() > 0 && shape.size() == 3 && colours(shape[0]))
    return from_planes(pixels, {shape[2], shape[1]}, shape[0]);
  throw InputError("an 8-bit 'image' must be [H, W], [H, W, C] or [C, H, W] with 1 or 3 channels, but it is ",
                   shape_text(shape));
}

class Tensors : public Source {
 public:
  Tensors(const Section& section, const DataRole& role)
      : section_(section),
        unlabelled_(role.unlabelled),
        path_(section.path(
            "path", true,
            "A safetensors or .npy file, or a folder of them. A .npy file's name is its field's.")),
        rate_(section.optional_integer("sample_rate", Range::at_least(1),
                                       "The rate of the field 'audio', in Hz.")),
        fixed_(section.texts("fixed", "Fields of a picture's size that are not moved with the picture.")) {
    const Section renames = section["rename"];
    for (const std::string& name : renames.names()) {
      renames_[name] =
          renames.entry(name, Option::Type::text, "The name that the model knows this field by.");
    }
  }

  /// The image transforms apply to the field "image".
  Content content() const override { return Content::images; }
  bool may_hold_floats() const override { return true; }
  bool is_fixed(const std::string& field) const override { return std::ranges::count(fixed_, field) > 0; }

  Json open(const PriorData& prior) override {
    require_path(section_, path_);
    if (fs::is_directory(path_)) {
      const auto wanted = [](const std::string& name) {
        return name.ends_with(".npy") || name.ends_with(".safetensors");
      };
      for (const fs::path& file : take_from_folder(path_, wanted, std::nullopt, inventory_)) add_file(file);
    } else {
      add_file(path_);
      inventory_.use(path_);
    }
    if (fields_.empty()) section_.fail("path", str("is ", path_, ", which has no tensors."));
    if (unlabelled_) name_lone_array(prior.known);
    if (!renames_.empty() && !unlabelled_)
      section_["rename"].fail(renames_.begin()->first, str("names no tensor in ", path_, "."));
    for (const std::string& name : fixed_) {
      if (!fields_.contains(name) && !unlabelled_)
        section_.fail("fixed", str("has '", name, "', which is no field."));
    }

    const auto& [first_name, first] = *fields_.begin();
    for (const auto& [name, field] : fields_) {
      if (field.stored().shape.empty() || field.stored().shape[0] != first.stored().shape[0]) {
        throw InputError(field.file().path(), ": '", name, "' is ", shape_text(field.stored().shape),
                         " and '", first_name, "' is ", shape_text(first.stored().shape),
                         ", but all must start with the number of samples.");
      }
    }
    if (names_ && names_->stored().shape[0] != first.stored().shape[0]) {
      throw InputError(names_->file().path(), " names ", names_->stored().shape[0], " samples, but '",
                       first_name, "' has ", first.stored().shape[0], '.');
    }
    Json description = {{"size", first.stored().shape[0]}};
    if (rate_) description["sample_rate"] = *rate_;
    keeps_columns_ = prior.rules_of_1_0 && prior.known.value("shape.label", Shape()) == Shape{1};
    if (const int64_t count = count_classes(); count > 0) description["classes"] = name_classes(count, prior);
    if (marks_classes()) description["multi_label"] = 1;
    return description;
  }

  RawSample read(int64_t index, Key /*key*/) const override {
    RawSample sample;
    for (const auto& [name, field] : fields_) {
      const Array row = field.read(index);
      if (name == "image" && row.dtype() == DType::u8) {
        sample.image = as_image(row);
      } else if (name == "label" && marks_classes()) {
        sample.fields[name] = converted<uint8_t, float>(row, DType::f32);
      } else {
        const Array& value = sample.fields[name] = as_models_expect(name, row);
        if (name == "label" && value.dtype() == DType::i64 && value.shape() == Shape{1} && !keeps_columns_)
          sample.fields[name] = value[0];
      }
    }
    return sample;
  }

  std::string name_of(int64_t index) const override {
    if (!names_) return Source::name_of(index);
    const Array row = names_->read(index);
    return {row.as<char>().begin(), std::ranges::find(row.as<char>(), '\0')};
  }

  std::string title_of(int64_t index) const override {
    return names_ ? name_of(index) : path_.string() + ':' + std::to_string(index);
  }

  int64_t label_of(int64_t index) const override {
    return labels_.size() == 0 ? -1
                               : std::max<int64_t>(labels_.as<int64_t>()[static_cast<size_t>(index)], -1);
  }

 private:
  /// Takes the names of samples and classes from the metadata, and returns the file's fields.
  std::map<std::string, StoredArray> read_header(const std::shared_ptr<const File>& file) {
    const SafetensorsReader reader(File::read(file->path()));
    std::map<std::string, StoredArray> entries = reader.entries();
    const std::map<std::string, std::string>& metadata = reader.metadata();
    if (!metadata.contains(sample_names_entry)) return entries;
    const auto names = entries.extract(metadata.at(sample_names_entry));
    if (!names || names.mapped().dtype != DType::u8 || names.mapped().shape.size() != 2) {
      throw InputError(file->path(), ": its '", sample_names_entry,
                       "' must name a uint8 tensor [N, length].");
    }
    names_.emplace(file, names.mapped());
    if (!metadata.contains(class_names_entry)) return entries;
    const Json classes = parse_json(metadata.at(class_names_entry));
    if (!classes.is_array() || !std::ranges::all_of(classes, &Json::is_string))
      throw InputError(file->path(), ": its '", class_names_entry, "' must be a JSON list of names.");
    classes.get_to(stored_classes_);
    return entries;
  }

  void add_file(const fs::path& path) {
    const auto file = std::make_shared<const File>(File::read(path));
    const auto entries = ending_of(path.string()) == "npy"
                             ? std::map<std::string, StoredArray>{{path.stem(), read_npy_header(*file)}}
                             : read_header(file);
    for (const auto& [stored_name, stored] : entries) {
      const auto rename = renames_.extract(stored_name);
      const std::string name = rename ? rename.mapped() : stored_name;
      if (!fields_.emplace(name, RowReader(file, stored)).second)
        throw InputError(path, ": there is already a field '", name, "'.");
    }
  }

  /// An input such as test.npy has the name of its file, which is none that the model knows.
  void name_lone_array(const Json& known) {
    if (fields_.size() != 1 || known.contains(shape_key(fields_.begin()->first))) return;
    std::vector<std::string> wanted;
    for (const auto& [name, shape] : field_shapes(known)) {
      if (name != "label") wanted.push_back(name);
    }
    if (known.contains("shape.image")) wanted = {"image"};
    if (wanted.size() != 1) return;
    auto field = fields_.extract(fields_.begin());
    field.key() = wanted[0];
    fields_.insert(std::move(field));
  }

  /// Whether "label" has a bool for each class, as `graft predict` writes several labels.
  bool marks_classes() const {
    const auto found = fields_.find("label");
    return names_ && found != fields_.end() && found->second.stored().dtype == DType::boolean &&
           found->second.stored().shape.size() == 2;
  }

  ClassNames name_classes(int64_t count, const PriorData& prior) const {
    if (stored_classes_.empty()) {
      return fs::is_directory(path_) && !prior.rules_of_1_0 ? class_names_in(path_, count)
                                                            : numbered_classes(count);
    }
    ClassNames names = stored_classes_;
    // A model's head may have more classes than there are names.
    if (std::ssize(names) < count) {
      names = numbered_classes(count);
      std::ranges::copy(stored_classes_, names.begin());
    }
    return names;
  }

  /// Also keeps the class numbers.
  int64_t count_classes() {
    const auto found = fields_.find("label");
    if (found == fields_.end()) return 0;
    const Shape& shape = found->second.stored().shape;
    if (marks_classes()) return shape[1];
    if (shape.size() != 1 && (shape != Shape{shape[0], 1} || keeps_columns_)) return 0;
    const Array labels = as_models_expect("label", read_array(found->second.file(), found->second.stored()));
    if (labels.dtype() != DType::i64 || labels.size() == 0) return 0;
    labels_ = labels;
    return std::min(std::ranges::max(labels.as<int64_t>()), INT64_MAX - 1) + 1;
  }

  Section section_;
  bool unlabelled_;
  fs::path path_;
  std::optional<int64_t> rate_;
  std::vector<std::string> fixed_;
  bool keeps_columns_ = false;  ///< Class numbers of shape [N, 1] stay so.
  std::map<std::string, std::string> renames_;
  std::map<std::string, RowReader> fields_;
  std::optional<RowReader> names_;  ///< Of the samples.
  ClassNames stored_classes_;
  Array labels_;
};

}  // namespace

std::unique_ptr<Source> make_tensors(const Section& section, const DataRole& role) {
  return std::make_unique<Tensors>(section.own(), role);
}

}  // namespace graft::core
