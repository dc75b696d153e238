// What a model has made of its inputs, and the files that hold it.
#pragma once

#include <memory>
#include <optional>

#include "base/text.h"
#include "tensor/array.h"

namespace graft::core {

/// For each row and each column of an input picture, that of its mask; -1 where the model did not see it.
struct MaskFrame {
  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
};

/// For one batch. All members have a row for each input.
struct Predictions {
  std::vector<std::string> paths;
  /// The ends of the paths, after which pictures are named.
  std::vector<std::string> short_paths;
  /// As abi/components.h specifies them, in float32, int64 or bool.
  std::vector<std::pair<std::string, Array>> outputs;
  /// Without these, masks keep their size.
  std::vector<MaskFrame> frames;
  /// The inputs' own, if they have some and the model predicts none.
  std::optional<Array> labels;
};

struct PredictionTarget {
  fs::path path;
  std::vector<std::string> classes;        ///< The model's.
  std::vector<std::string> input_classes;  ///< Of Predictions::labels.
  int64_t threads = 1;                     ///< That encode pictures.
  /// Is asked before a file or folder is begun, and may refuse it by throwing.
  std::function<void(const fs::path& path, bool holds_earlier_result)> before_write;
};

/// Nothing appears, and nothing is replaced, before commit(). Memory does not grow with the rows.
class PredictionWriter {
 public:
  PredictionWriter() = default;
  PredictionWriter(const PredictionWriter&) = delete;
  PredictionWriter& operator=(const PredictionWriter&) = delete;
  virtual ~PredictionWriter() = default;

  virtual void add(const Predictions& batch) = 0;
  /// Follows at least one add().
  virtual void commit() = 0;
};

// Tables, which name PNG files for masks and pictures.
std::unique_ptr<PredictionWriter> make_csv_writer(PredictionTarget target);
std::unique_ptr<PredictionWriter> make_jsonl_writer(PredictionTarget target);
/// A safetensors file that the source `tensors` reads.
std::unique_ptr<PredictionWriter> make_data_set_writer(PredictionTarget target);

}  // namespace graft::core
