#include "common/console.h"

#include <atomic>
#include <iostream>

namespace graft::core::console {
namespace {

std::atomic<bool> stdout_reserved = false;
std::atomic<int> own_rank = 0;
std::atomic<bool> shows_status = false;

void print_line(log::Level level, const std::string& line) {
  if (level == log::Level::record || (own_rank != 0 && level != log::Level::error)) return;
  show_status("");
  (level == log::Level::info && !stdout_reserved ? std::cout : std::cerr)
      << (own_rank == 0 ? "" : str("[rank ", own_rank.load(), "] ")) + line + '\n'
      << std::flush;
}

}  // namespace

log::Subscription attach() { return log::Subscription(print_line); }

void reserve_stdout() { stdout_reserved = true; }

void set_rank(int rank) { own_rank = rank; }

void show_status(const std::string& line) {
  if (shows_status.exchange(!line.empty()) || !line.empty()) std::cerr << "\r\033[K" + line;
}

}  // namespace graft::core::console
