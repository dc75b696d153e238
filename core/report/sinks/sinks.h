// The host's own sinks. Each is in the file of its name.
#pragma once

#include "base/progress.h"
#include "checkpoint/run_folder.h"
#include "report/sink.h"

namespace graft::core {

/// metrics.jsonl and epochs.jsonl. Lines after `last_step`, and a torn last one, are taken out; they go into
/// the folder `backup_path`, if there is one.
std::unique_ptr<Sink> make_metrics_file_sink(const RunFolder& run, int64_t last_step,
                                             const fs::path& backup_path);

/// A new event file. TensorBoard drops what earlier ones have after `last_step`.
std::unique_ptr<Sink> make_tensorboard_sink(const RunFolder& run, int64_t last_step);

/// A GIF of each picture that the model asks to have animated.
std::unique_ptr<Sink> make_animation_sink(const RunFolder& run, int64_t last_step);

/// Lines in the log, and the progress bar. `display` may be null.
std::unique_ptr<Sink> make_log_lines_sink(ProgressDisplay* display);

/// status.json. It borrows `run`, and so follows a folder that has moved.
std::unique_ptr<Sink> make_status_file_sink(const RunFolder& run, const RunProgress& progress);

}  // namespace graft::core
