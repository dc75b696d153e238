#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>

#include <atomic>
#include <iostream>
#include <mutex>

#include "base/error.h"
#include "base/escape.h"

namespace graft::core::log {
namespace {

struct State {
  std::mutex mutex;
  std::atomic<bool> verbose = false;
  bool stdout_reserved = false;
  int rank = 0;
  std::function<void()> eraser;
  std::unique_ptr<spdlog::logger> file;
  std::vector<std::string> backlog;
};

State& state() {
  static State instance;
  return instance;
}

void to_file(State& log, const std::string& line) {
  constexpr size_t longest_backlog = 1000;
  if (log.file) {
    log.file->log(spdlog::level::info, line);
  } else if (log.backlog.size() < longest_backlog) {
    log.backlog.push_back(line);
  }
}

void write_line(Level level, std::string line) {
  if (level == Level::warning) line.insert(0, "warning: ");
  if (level == Level::error) line.insert(0, "error: ");
  State& log = state();
  const std::scoped_lock lock(log.mutex);
  to_file(log, line);
  if (log.rank != 0 && level != Level::error) return;
  if (log.rank != 0) line.insert(0, str("[rank ", log.rank, "] "));
  if (log.eraser) log.eraser();
  (level == Level::info && !log.stdout_reserved ? std::cout : std::cerr) << line + '\n' << std::flush;
}

}  // namespace

void write(Level level, const std::string& message) {
  if (level != Level::debug || verbose()) write_line(level, printable(message));
}

void info(const std::string& text) {
  for (const std::string& line : split(printable_lines(text), '\n')) write_line(Level::info, line);
}

void record(const std::string& message) {
  const std::scoped_lock lock(state().mutex);
  to_file(state(), printable(message));
}

void set_verbose(bool on) { state().verbose = on; }

bool verbose() { return state().verbose; }

void reserve_stdout() {
  const std::scoped_lock lock(state().mutex);
  state().stdout_reserved = true;
}

void set_rank(int rank) {
  const std::scoped_lock lock(state().mutex);
  state().rank = rank;
}

void open_file(const fs::path& path) {
  State& log = state();
  const std::scoped_lock lock(log.mutex);
  try {
    log.file = std::make_unique<spdlog::logger>(
        "run", std::make_shared<spdlog::sinks::basic_file_sink_st>(path.string()));
  } catch (const spdlog::spdlog_ex& error) {
    throw Error(error.what());
  }
  log.file->set_pattern("%Y-%m-%d %H:%M:%S %v");
  log.file->flush_on(spdlog::level::info);
  // A log that cannot be written is no reason to end a run, or to say so more than once.
  log.file->set_error_handler([told = false](const std::string& reason) mutable {
    if (!std::exchange(told, true)) std::cerr << "warning: " << printable(reason) << '\n';
  });
  for (const std::string& line : std::exchange(log.backlog, {})) to_file(log, line);
}

void set_line_eraser(std::function<void()> eraser) {
  const std::scoped_lock lock(state().mutex);
  state().eraser = std::move(eraser);
}

}  // namespace graft::core::log
