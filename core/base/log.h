// Log messages. The host prints nothing: it hands each line to the subscribers, such as the application's
// console and a run's log.txt. Control characters are escaped, so that no name can steer a terminal or
// forge a line.
#pragma once

#include <functional>

#include "base/text.h"

namespace graft::core::log {

/// The first three are the ABI's GRAFT_LOG_* codes. `record` is for log files, and not for a console.
enum class Level : uint8_t { debug, info, warning, error, record };

void write(Level level, const std::string& message);

template <class... Parts>
void debug(const Parts&... parts) {
  write(Level::debug, str(parts...));
}
template <class... Parts>
void info(const Parts&... parts) {
  write(Level::info, str(parts...));
}
/// A text of its own, such as a model's sample, keeps its line breaks.
void info(const std::string& text);
template <class... Parts>
void warn(const Parts&... parts) {
  write(Level::warning, str(parts...));
}

template <class... Parts>
void record(const Parts&... parts) {
  write(Level::record, str(parts...));
}

/// Shows debug messages, and LibTorch's own account of an error.
void set_verbose(bool on);
bool verbose();

/// Receives every line of its session for as long as it lives, from any thread, one line at a time.
class Subscription {
 public:
  using Handler = std::function<void(Level level, const std::string& line)>;

  explicit Subscription(Handler handler);
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;
  ~Subscription();

 private:
  Handler handler_;
};

}  // namespace graft::core::log
