// TensorBoard event files.
#pragma once

#include "base/file.h"
#include "base/means.h"
#include "image/image.h"

namespace graft::core {

/// Counts in equal bins from `min` to `max`.
struct Histogram {
  double min = 0;
  double max = 0;
  double sum = 0;
  double sum_of_squares = 0;
  std::vector<double> counts;
};

class EventFile {
 public:
  /// Starts a new file in `folder`. TensorBoard drops what earlier ones have from `first_step` on.
  EventFile(const fs::path& folder, int64_t first_step);

  void scalars(int64_t step, const Values& values);
  void image(int64_t step, const std::string& tag, const std::string& png, Size size, int64_t channels);
  void audio(int64_t step, const std::string& tag, const std::string& wav, int64_t rate, int64_t channels,
             int64_t frames);
  void text(int64_t step, const std::string& tag, const std::string& content);
  void histogram(int64_t step, const std::string& tag, const Histogram& histogram);

 private:
  class Message;
  void write_event(int64_t step, const Message& content);
  void write_value(int64_t step, const std::string& tag, Message value);

  File file_;
};

}  // namespace graft::core
