// cifar10: the binary batches. A record is a label byte and three 32 × 32 colour planes.
#include "base/error.h"
#include "data/sources/source.h"
#include "data/transforms/image_pipeline.h"

namespace graft::core {
namespace {

constexpr int64_t cifar_side = 32;
constexpr size_t record_size = 1 + (3 * cifar_side * cifar_side);
constexpr int64_t class_count = 10;

class Cifar10 : public Source {
 public:
  Cifar10(const Section& section, const DataRole& role)
      : section_(section),
        path_(section.path("path", true, "The folder of the binary batches, or one of them.")),
        pattern_(reads_test_part(section, role, "Which batches of a folder to read.") ? "test_batch.bin"
                                                                                      : "data_batch_*.bin") {}

  Content content() const override { return Content::images; }

  Json open(const PriorData& prior) override {
    require_path(section_, path_);
    fs::path folder = path_.parent_path();
    if (fs::is_directory(path_)) {
      folder = fs::is_directory(path_ / "cifar-10-batches-bin") ? path_ / "cifar-10-batches-bin" : path_;
      const auto wanted = [&](const std::string& name) { return matches(pattern_, name); };
      for (const fs::path& file : take_from_folder(folder, wanted, SkipReason::chosen, inventory_))
        add_batch(file);
      if (records_.empty()) {
        section_.fail("path", str("is ", folder, ", which has no ", pattern_,
                                  ". graft reads the binary version of CIFAR-10, not the Python one."));
      }
    } else {
      add_batch(path_);
      inventory_.use(path_);
    }
    const fs::path names = folder / "batches.meta.txt";
    return {{"size", records_.size() / record_size},
            {"classes", fs::exists(names) && !keeps_numbers(prior) ? read_class_names(names, class_count)
                                                                   : numbered_classes(class_count)}};
  }

  RawSample read(int64_t index, Key /*key*/) const override {
    const auto* record =
        reinterpret_cast<const uint8_t*>(records_.data()) + (static_cast<size_t>(index) * record_size);
    return {.image = from_planes(record + 1, {cifar_side, cifar_side}, 3),
            .fields = {{"label", scalar_array(record[0])}}};
  }

  int64_t label_of(int64_t index) const override {
    return static_cast<uint8_t>(records_[static_cast<size_t>(index) * record_size]);
  }

 private:
  void add_batch(const fs::path& file) {
    const std::string bytes = read_file(file);
    if (bytes.empty() || bytes.size() % record_size != 0) {
      throw InputError(file, " is truncated, or no CIFAR-10 batch: its ", bytes.size(),
                       " bytes are no whole number of ", record_size, "-byte records.");
    }
    for (size_t offset = 0; offset < bytes.size(); offset += record_size) {
      if (const int label = static_cast<uint8_t>(bytes[offset]); label >= class_count) {
        throw InputError(file, ": record ", offset / record_size, " has the label ", label,
                         ", but CIFAR-10 has ten classes.");
      }
    }
    records_ += bytes;
  }

  Section section_;
  fs::path path_;
  std::string pattern_;
  std::string records_;
};

}  // namespace

std::unique_ptr<Source> make_cifar10(const Section& section, const DataRole& role) {
  return std::make_unique<Cifar10>(section.own(), role);
}

}  // namespace graft::core
