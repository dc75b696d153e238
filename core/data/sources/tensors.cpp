// tensors: safetensors or .npy files whose first axis counts the samples. Rows are read on demand.
#include <algorithm>

#include "base/error.h"
#include "data/sources/source.h"
#include "data/transforms/image_pipeline.h"
#include "weights/stored_array.h"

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
  explicit Tensors(const Section& section)
      : section_(section),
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
    if (!renames_.empty())
      section_["rename"].fail(renames_.begin()->first, str("names no tensor in ", path_, "."));
    for (const std::string& name : fixed_) {
      if (!fields_.contains(name)) section_.fail("fixed", str("has '", name, "', which is no field."));
    }

    const auto& [first_name, first] = *fields_.begin();
    for (const auto& [name, field] : fields_) {
      if (field.stored().shape.empty() || field.stored().shape[0] != first.stored().shape[0]) {
        throw InputError(field.file().path(), ": '", name, "' is ", shape_text(field.stored().shape),
                         " and '", first_name, "' is ", shape_text(first.stored().shape),
                         ", but all must start with the number of samples.");
      }
    }
    Json description = {{"size", first.stored().shape[0]}};
    if (rate_) description["sample_rate"] = *rate_;
    keeps_columns_ = prior.rules_of_1_0 && prior.known.value("shape.label", Shape()) == Shape{1};
    if (const int64_t count = count_classes(); count > 0) {
      description["classes"] = fs::is_directory(path_) && !prior.rules_of_1_0 ? class_names_in(path_, count)
                                                                              : numbered_classes(count);
    }
    return description;
  }

  RawSample read(int64_t index, Key /*key*/) const override {
    RawSample sample;
    for (const auto& [name, field] : fields_) {
      const Array row = field.read(index);
      if (name == "image" && row.dtype() == DType::u8) {
        sample.image = as_image(row);
      } else {
        const Array& value = sample.fields[name] = as_models_expect(name, row);
        if (name == "label" && value.dtype() == DType::i64 && value.shape() == Shape{1} && !keeps_columns_)
          sample.fields[name] = value[0];
      }
    }
    return sample;
  }

 private:
  void add_file(const fs::path& path) {
    const auto file = std::make_shared<const File>(File::read(path));
    const auto entries = ending_of(path.string()) == "npy"
                             ? std::map<std::string, StoredArray>{{path.stem(), read_npy_header(*file)}}
                             : SafetensorsReader(File::read(path)).entries();
    for (const auto& [stored_name, stored] : entries) {
      const auto rename = renames_.extract(stored_name);
      const std::string name = rename ? rename.mapped() : stored_name;
      if (!fields_.emplace(name, RowReader(file, stored)).second)
        throw InputError(path, ": there is already a field '", name, "'.");
    }
  }

  int64_t count_classes() const {
    const auto found = fields_.find("label");
    if (found == fields_.end()) return 0;
    const Shape& shape = found->second.stored().shape;
    if (shape.size() != 1 && (shape != Shape{shape[0], 1} || keeps_columns_)) return 0;
    const Array labels = as_models_expect("label", read_array(found->second.file(), found->second.stored()));
    return labels.dtype() == DType::i64 && labels.size() > 0
               ? std::min(std::ranges::max(labels.as<int64_t>()), INT64_MAX - 1) + 1
               : 0;
  }

  Section section_;
  fs::path path_;
  std::optional<int64_t> rate_;
  std::vector<std::string> fixed_;
  bool keeps_columns_ = false;  ///< Class numbers of shape [N, 1] stay so.
  std::map<std::string, std::string> renames_;
  std::map<std::string, RowReader> fields_;
};

}  // namespace

std::unique_ptr<Source> make_tensors(const Section& section, const DataRole& /*role*/) {
  return std::make_unique<Tensors>(section.own());
}

}  // namespace graft::core
