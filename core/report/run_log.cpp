#include "report/run_log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>

#include "base/error.h"

namespace graft::core {

void RunLog::open(const fs::path& path) {
  const std::scoped_lock lock(mutex_);
  try {
    file_ = std::make_shared<spdlog::logger>(
        "run", std::make_shared<spdlog::sinks::basic_file_sink_st>(path.string()));
  } catch (const spdlog::spdlog_ex& error) {
    throw Error(error.what());
  }
  file_->set_pattern("%Y-%m-%d %H:%M:%S %v");
  file_->flush_on(spdlog::level::info);
  file_->set_error_handler([](const std::string& /*reason*/) {});
  for (const std::string& line : std::exchange(backlog_, {})) write(line);
  // A log that cannot be written is no reason to end a run, or to say so more than once.
  file_->set_error_handler([this](const std::string& reason) {
    if (!std::exchange(has_failed_, true)) log::warn(reason);
  });
}

void RunLog::write(const std::string& line) {
  constexpr size_t longest_backlog = 1000;
  const std::scoped_lock lock(mutex_);
  if (file_) {
    file_->log(spdlog::level::info, line);
  } else if (backlog_.size() < longest_backlog) {
    backlog_.push_back(line);
  }
}

}  // namespace graft::core
