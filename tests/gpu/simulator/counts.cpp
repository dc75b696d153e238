// The table of launches, copies and waits, which is written at exit.
#include <execinfo.h>
#include <unistd.h>

#include <format>
#include <fstream>
#include <iostream>
#include <map>
#include <mutex>

#include "simulator.h"

namespace simulator {
namespace {

struct Table {
  std::mutex mutex;
  std::map<std::string, Counts> rows;
  Counts total;
};

Table& table() {
  static Table& lasting = *new Table;  // Threads may outlive the destructors of statics.
  return lasting;
}

[[gnu::destructor]] void print_counts() {
  const std::scoped_lock lock(table().mutex);
  if (table().rows.empty()) return;
  const char* path = std::getenv("SIMULATED_CUDA_COUNTS");
  std::ofstream file(path != nullptr ? path : "");
  std::ostream& out = path != nullptr ? file : std::cerr;
  const auto print = [&](const std::string& name, const Counts& row) {
    out << std::format("{:<52} {:9} {:9} {:12} {:9} {:14} {:7}\n", name, row.launches, row.uploads,
                       row.upload_bytes, row.downloads, row.download_bytes, row.waits);
  };
  out << std::format("{:<52}  launches   uploads upload_bytes downloads download_bytes   waits\n",
                     "operator");
  for (const auto& [name, row] : table().rows) print(name, row);
  print("total", table().total);
}

}  // namespace

void Counts::add(const Counts& more) {
  launches += more.launches;
  uploads += more.uploads;
  upload_bytes += more.upload_bytes;
  downloads += more.downloads;
  download_bytes += more.download_bytes;
  waits += more.waits;
}

void count(const std::string& name, const Counts& more) {
  static const bool tracing = std::getenv("SIMULATED_CUDA_TRACE") != nullptr;
  const std::scoped_lock lock(table().mutex);
  table().rows[name].add(more);
  table().total.add(more);
  if (!tracing || more.waits == 0) return;
  std::array<void*, 96> frames{};
  std::cerr << "simulated cuda: a wait in " << name << '\n';
  backtrace_symbols_fd(frames.data(), backtrace(frames.data(), frames.size()), STDERR_FILENO);
}

int64_t waits_so_far() {
  const std::scoped_lock lock(table().mutex);
  return table().total.waits;
}

}  // namespace simulator
