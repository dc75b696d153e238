#include "report/metrics_file.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <fstream>

#include "base/error.h"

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

}  // namespace

MetricsFile::MetricsFile(const fs::path& path, int64_t last_step, const fs::path& backup_path)
    : file_(File::append(path)) {
  const uint64_t end = end_of_step(path, last_step);
  if (end == file_.size()) return;
  if (!backup_path.empty()) write_file(backup_path, File::read(path).read_at(end, file_.size() - end));
  fs::resize_file(path, end);
}

void MetricsFile::append(int64_t step, const Values& values) {
  Json line = {{"step", step}};
  for (const auto& [name, value] : values) {
    // Counts stay whole, and nine digits are all that float32 has.
    const bool whole = std::abs(value) < 0x1p53 && value == std::floor(value);
    line[name] =
        whole ? Json(static_cast<int64_t>(value)) : Json(std::strtod(rounded(value, 9).c_str(), nullptr));
  }
  file_.write(to_text(line) + '\n');
}

}  // namespace graft::core
