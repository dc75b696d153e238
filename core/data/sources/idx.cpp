// idx: images and labels in the format of MNIST.
#include <algorithm>

#include "base/error.h"
#include "data/sources/source.h"
#include "weights/weights.h"

namespace graft::core {
namespace {

class Idx : public Source {
 public:
  Idx(const Section& section, const DataRole& role)
      : section_(section),
        dataset_(section.text("dataset", "", "A catalogued data set, which its first use fetches.")),
        path_(section.path(
            "path", false,
            "A folder with the usual file names, or one file of images; it wins over `dataset`.")),
        prefix_(reads_test_part(section, role, "Which files of a folder to read.") ? "t10k" : "train") {
    if (dataset_.empty() && path_.empty()) section.fail("", "needs `path` or `dataset`.");
  }

  Content content() const override { return Content::images; }

  Json open(const PriorData& prior) override {
    if (!path_.empty()) require_path(section_, path_);
    const fs::path place = path_.empty() ? catalogued(dataset_) : path_;
    const fs::path file = find_images(place);
    const fs::path labels = labels_beside(file);
    const auto wanted = [&](const std::string& name) {
      return name == lower_case(file.filename()) || name == lower_case(labels.filename());
    };
    if (fs::is_directory(place)) {
      take_from_folder(place, wanted, SkipReason::chosen, inventory_);
    } else {
      inventory_.use(file);
      if (!labels.empty()) inventory_.use(labels);
    }
    images_ = read_idx(file);
    Shape shape = images_.shape();
    if (shape.size() == 3) shape.push_back(1);
    if (images_.dtype() != DType::u8 || shape.size() != 4 || (shape[3] != 1 && shape[3] != 3) ||
        images_.size() == 0) {
      throw InputError(file, " holds ", dtype_name(images_.dtype()), shape_text(images_.shape()),
                       ", not 8-bit images [N, H, W].");
    }
    images_ =
        Array(DType::u8, shape, std::shared_ptr<void>(images_.data(), [owner = images_](void* /*data*/) {}));

    Json description = {{"size", shape[0]}};
    if (labels.empty()) return description;
    const int64_t count = read_labels(labels);
    description["classes"] =
        keeps_numbers(prior) ? numbered_classes(count) : class_names_in(labels.parent_path(), count);
    return description;
  }

  RawSample read(int64_t index, Key /*key*/) const override {
    RawSample sample{.image = Image(images_[index])};
    if (labels_.size() > 0) sample.fields["label"] = scalar_array(label_of(index));
    return sample;
  }

  int64_t label_of(int64_t index) const override {
    return labels_.size() == 0 ? -1 : labels_.as<uint8_t>()[static_cast<size_t>(index)];
  }

 private:
  fs::path find_images(const fs::path& place) const {
    if (!fs::is_directory(place)) return place;
    for (const fs::path& entry : list_folder(place)) {
      if (matches(prefix_ + "-images[-.]idx3-ubyte*", entry.filename()) && !fs::is_directory(entry))
        return entry;
    }
    section_.fail("path",
                  str("is ", place, ", which has no ", prefix_, "-images-idx3-ubyte, gzipped or not."));
  }

  /// "x-images-idx3-ubyte" goes with "x-labels-idx1-ubyte".
  static fs::path labels_beside(const fs::path& images) {
    const std::string name = images.filename();
    const size_t word = name.rfind("images");
    if (word == std::string::npos) return {};
    for (const fs::path& entry : list_folder(images.parent_path())) {
      if (entry.filename().string().starts_with(name.substr(0, word) + "labels") && !fs::is_directory(entry))
        return entry;
    }
    return {};
  }

  /// Returns how many classes there are.
  int64_t read_labels(const fs::path& file) {
    labels_ = read_idx(file);
    if (labels_.dtype() != DType::u8 || labels_.shape() != Shape{images_.shape()[0]}) {
      throw InputError(file, " holds ", dtype_name(labels_.dtype()), shape_text(labels_.shape()),
                       ", not an 8-bit label for each of the ", images_.shape()[0], " images.");
    }
    return std::ranges::max(labels_.as<uint8_t>()) + 1;
  }

  Section section_;
  std::string dataset_;
  fs::path path_;
  std::string prefix_;
  Array images_;
  Array labels_;
};

}  // namespace

std::unique_ptr<Source> make_idx(const Section& section, const DataRole& role) {
  return std::make_unique<Idx>(section.own(), role);
}

}  // namespace graft::core
