// Predictions as one safetensors file.
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "report/predictions.h"
#include "weights/safetensors.h"

namespace graft::core {
namespace {

/// uint8 [N, longest], with zeros after each text.
Array padded_texts(const std::vector<std::string>& texts) {
  const Array rows(DType::u8,
                   {std::ssize(texts), std::ssize(std::ranges::max(texts, {}, &std::string::size))});
  std::ranges::fill(rows.as<char>(), '\0');
  for (int64_t row = 0; const std::string& text : texts)
    std::ranges::copy(text, rows[row++].as<char>().begin());
  return rows;
}

bool is_earlier_data_set(const fs::path& path) {
  try {
    File file = File::read(path);
    return file.size() == 0 || SafetensorsReader(std::move(file)).metadata().contains(sample_names_entry);
  } catch (const InputError&) {
    return false;
  }
}

class DataSetWriter final : public PredictionWriter {
 public:
  explicit DataSetWriter(PredictionTarget target) : target_(std::move(target)), file_(target_.path) {
    target_.before_write(target_.path, is_earlier_data_set(target_.path));
  }

  void add(const Predictions& batch) override {
    file_.append("path", padded_texts(batch.paths));
    for (const auto& [name, rows] : batch.outputs) {
      file_.append(name, rows);
      if (name == "label") classes_ = &target_.classes;
    }
    if (batch.labels) {
      file_.append("label", *batch.labels);
      classes_ = &target_.input_classes;
    }
  }

  void commit() override {
    std::map<std::string, std::string> metadata{{sample_names_entry, "path"}};
    if (classes_ != nullptr && !classes_->empty()) metadata[class_names_entry] = to_text(*classes_);
    file_.commit(metadata);
  }

 private:
  PredictionTarget target_;
  SafetensorsRowWriter file_;
  const std::vector<std::string>* classes_ = nullptr;  ///< Of the tensor "label", if there is one.
};

}  // namespace

std::unique_ptr<PredictionWriter> make_data_set_writer(PredictionTarget target) {
  return std::make_unique<DataSetWriter>(std::move(target));
}

}  // namespace graft::core
