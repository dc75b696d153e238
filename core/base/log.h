// Messages for people: on the terminal, and in the run's log once there is one. A message is one
// line: control characters in it are escaped, so that no name can steer the terminal or forge a line.
#pragma once

#include <functional>

#include "base/text.h"

namespace graft::core::log {

enum class Level : uint8_t { debug, info, warning, error };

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

/// Writes to the run's log alone.
void record(const std::string& message);

/// Shows debug messages, and LibTorch's own account of an error.
void set_verbose(bool on);
bool verbose();

/// Sends all messages to standard error, which leaves standard output to a command's result.
void reserve_stdout();

/// For all ranks but the first: only errors reach the terminal, and they name the rank.
void set_rank(int rank);

/// Appends all messages to `path` too, starting with those that came before.
void open_file(const fs::path& path);

/// Sets what clears a progress bar off the line before a message is printed.
void set_line_eraser(std::function<void()> eraser);

}  // namespace graft::core::log
