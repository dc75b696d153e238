// A run's log.txt.
#pragma once

#include <memory>
#include <mutex>

#include "base/log.h"

namespace spdlog {
class logger;
}

namespace graft::core {

/// Collects the log from its construction on, and writes it once the run folder is ready.
class RunLog {
 public:
  /// Appends to `path`, starting with the lines that came before.
  void open(const fs::path& path);

 private:
  void write(const std::string& line);

  std::recursive_mutex mutex_;
  std::shared_ptr<spdlog::logger> file_;
  std::vector<std::string> backlog_;
  bool has_failed_ = false;
  log::Subscription subscription_{[this](log::Level /*level*/, const std::string& line) { write(line); }};
};

}  // namespace graft::core
