// Runs the model's predict hook over a data set.
#pragma once

#include "eval/inference.h"
#include "report/predictions.h"

namespace graft::core {

/// Opens a file, a folder or a data set with the validation's preprocessing, by the source that fits it.
const Dataset& open_prediction_input(Experiment& experiment, const fs::path& input);

/// Applies the transforms on batches to `tensors`, which are on the device, and runs the hook on them. It
/// needs an InferenceScope.
Map predict_rows(const Experiment& experiment, NamedTensors& tensors, const TransformChain& transforms,
                 IndexRange samples, int64_t step);

/// The type in which an output is handed on: float32, int64 or bool.
at::ScalarType prediction_type(const Tensor& output);

struct PredictionCounts {
  int64_t done = 0;
  int64_t bad = 0;
};

/// Gives `writer` the inputs' rows in their order. An input that cannot be used is logged and left out. Paths
/// at or below `input` start with it as it is spelt there. `progress` may throw Interrupted.
PredictionCounts predict(const Experiment& experiment, const Dataset& data, const fs::path& input,
                         int64_t step, PredictionWriter& writer,
                         const std::function<void(int64_t, int64_t)>& progress);

}  // namespace graft::core
