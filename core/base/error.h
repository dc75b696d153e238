// The exceptions of the host. Their type decides the exit status.
#pragma once

#include <stdexcept>
#include <system_error>

#include "base/text.h"

namespace graft::core {

/// A failure that is not the user's doing: exit status 1.
class Error : public std::runtime_error {
 public:
  template <class... Parts>
  explicit Error(const Parts&... parts) : std::runtime_error(str(parts...)) {}
};

/// Bad usage, config or input: exit status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

/// Unwinds validation or sampling when the run is asked to stop.
class Interrupted : public Error {
 public:
  explicit Interrupted(const std::string& reason = "interrupted") : Error(reason) {}
};

/// Repeats the failure of another rank, which has reported it already.
class PeerError : public Error {
 public:
  PeerError(int status, const std::string& message) : Error(message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

/// The system's words for an errno value.
inline std::string system_reason(int code) { return std::generic_category().message(code); }

}  // namespace graft::core
