// The host's table, and errors on their way across the boundary in either direction.
#pragma once

#include <graft/graft.h>

#include <sstream>
#include <stdexcept>
#include <string>

namespace graft {

namespace detail {
inline const graft_host* host_table = nullptr;
}

/// The C table, for the rare need that this layer does not cover.
inline const graft_host& host() { return *detail::host_table; }

/// Joins its arguments as a stream prints them.
template <class... Parts>
std::string str(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());  // A program that embeds graft may have set another.
  (out << ... << parts);
  return out.str();
}

/// What failed host calls throw. Any exception that leaves a hook becomes an error for the host.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, uint32_t code = GRAFT_ERROR_FAILED)
      : std::runtime_error(message), code_(code) {}
  uint32_t code() const { return code_; }

 private:
  uint32_t code_;
};

/// Blames the user's config or data. Name the key to change.
class InputError : public Error {
 public:
  template <class... Parts>
  explicit InputError(const Parts&... parts) : Error(str(parts...), GRAFT_ERROR_INPUT) {}
};

/// Writes a line to the terminal and the run's log.
template <class... Parts>
void info(const Parts&... parts) {
  host().log(GRAFT_LOG_INFO, str(parts...).c_str());
}

/// Writes a warning to the terminal and the run's log.
template <class... Parts>
void warn(const Parts&... parts) {
  host().log(GRAFT_LOG_WARNING, str(parts...).c_str());
}

namespace detail {

/// Turns an error from the host into an exception.
inline void check(graft_error* error) {
  if (error == nullptr) return;
  const std::string message = host().error_message(error);
  const uint32_t code = host().error_code(error);
  host().error_free(error);
  throw Error(message, code);
}

/// Runs `body`, and turns an exception into an error for the host.
template <class Body>
graft_error* guarded(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Error& error) {
    return host().error_new(error.code(), error.what());
  } catch (const std::exception& error) {
    return host().error_new(GRAFT_ERROR_FAILED, error.what());
  } catch (...) {
    return host().error_new(GRAFT_ERROR_FAILED, "it threw something that is no std::exception");
  }
}

/// A zeroed ABI struct with its size set.
template <class Struct>
Struct sized() {
  Struct value{};
  value.struct_size = sizeof(Struct);
  return value;
}

}  // namespace detail

/// Calls `body(begin, end)` on the compute threads until [0, count) is covered.
template <class Body>
void parallel_for(int64_t count, int64_t grain, Body body) {
  const auto call = [](void* state, int64_t begin, int64_t end) {
    return detail::guarded([&] { (*static_cast<Body*>(state))(begin, end); });
  };
  detail::check(host().parallel_for(count, grain, call, &body));
}

}  // namespace graft
