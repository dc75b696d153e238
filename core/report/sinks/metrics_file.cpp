// Files with one JSON object a line, each with a "step" that is higher than the one before.
#include <cmath>
#include <fstream>

#include "base/error.h"
#include "report/sinks/sinks.h"

namespace graft::core {
namespace {

/// Where the lines after `last_step` begin.
uint64_t end_of_step(const fs::path& path, int64_t last_step) {
  std::ifstream in(path);
  uint64_t end = 0;
  for (std::string line; std::getline(in, line) && !in.eof(); end += line.size() + 1) {
    const Json entry = parse_json(line);
    if (entry.contains("step") && entry["step"] > last_step) break;
  }
  if (!in.is_open() || in.bad()) throw Error("cannot read ", path);
  return end;
}

File open_after(const fs::path& path, int64_t last_step, const fs::path& backup_path) {
  File file = File::append(path);
  const uint64_t end = end_of_step(path, last_step);
  if (end == file.size()) return file;
  if (!backup_path.empty())
    write_file(backup_path / path.filename(), File::read(path).read_at(end, file.size() - end));
  fs::resize_file(path, end);
  return file;
}

/// A value that is not finite is written as null.
void append_line(File& file, int64_t step, const Values& values) {
  Json line = {{"step", step}};
  for (const auto& [name, value] : values) {
    // Counts stay whole, and nine digits are all that float32 has.
    const bool whole = std::abs(value) < 0x1p53 && value == std::floor(value);
    line[name] =
        whole ? Json(static_cast<int64_t>(value)) : Json(std::strtod(rounded(value, 9).c_str(), nullptr));
  }
  file.write(to_text(line) + '\n');
}

class MetricsFileSink final : public Sink {
 public:
  MetricsFileSink(File metrics, File epochs) : metrics_(std::move(metrics)), epochs_(std::move(epochs)) {}

  void metrics(const RunProgress& progress, const Values& values) override {
    append_line(metrics_, progress.step, values);
  }
  void epoch_done(int64_t step, int64_t epoch, const Values& means) override {
    Values line = means;
    line["epoch"] = static_cast<double>(epoch);
    append_line(epochs_, step, line);
  }
  void sync() override {
    metrics_.sync();
    epochs_.sync();
  }

 private:
  File metrics_;
  File epochs_;
};

}  // namespace

std::unique_ptr<Sink> make_metrics_file_sink(const RunFolder& run, int64_t last_step,
                                             const fs::path& backup_path) {
  return std::make_unique<MetricsFileSink>(open_after(run.metrics(), last_step, backup_path),
                                           open_after(run.epochs(), last_step, backup_path));
}

}  // namespace graft::core
