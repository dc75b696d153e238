#include "base/log.h"

#include <atomic>
#include <mutex>

#include "base/escape.h"
#include "base/session_local.h"

namespace graft::core::log {
namespace {

std::atomic<bool> is_verbose = false;

struct Subscribers {
  std::recursive_mutex mutex;  ///< A handler may log its own trouble.
  std::vector<const Subscription::Handler*> handlers;
};

void write_line(Level level, std::string line) {
  if (level == Level::warning) line.insert(0, "warning: ");
  if (level == Level::error) line.insert(0, "error: ");
  auto& [mutex, handlers] = session_local<Subscribers>();
  const std::scoped_lock lock(mutex);
  for (const Subscription::Handler* handler : handlers) (*handler)(level, line);
}

}  // namespace

void write(Level level, const std::string& message) {
  if (level != Level::debug || verbose()) write_line(level, printable(message));
}

void info(const std::string& text) {
  for (const std::string& line : split(printable_lines(text), '\n')) write_line(Level::info, line);
}

void set_verbose(bool on) { is_verbose = on; }

bool verbose() { return is_verbose; }

Subscription::Subscription(Handler handler) : handler_(std::move(handler)) {
  auto& [mutex, handlers] = session_local<Subscribers>();
  const std::scoped_lock lock(mutex);
  handlers.push_back(&handler_);
}

Subscription::~Subscription() {
  auto& [mutex, handlers] = session_local<Subscribers>();
  const std::scoped_lock lock(mutex);
  std::erase(handlers, &handler_);
}

}  // namespace graft::core::log
