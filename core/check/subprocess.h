// Running a function in a process of its own.
#pragma once

#include <sys/types.h>

#include <functional>

#include "base/file.h"
#include "base/json.h"
#include "base/system.h"

namespace graft::core {

/// What the child prints is shown only with --verbose. It is killed if it outlives this object.
class Subprocess {
 public:
  explicit Subprocess(const std::function<Json()>& body);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  /// Returns what the body returned, or throws what it threw. A crash is an Error, and so is taking
  /// more than `timeout` seconds from the start. A stop signal throws Interrupted.
  Json result(double timeout);

 private:
  File outcome_;
  Stopwatch age_;
  pid_t pid_;
};

}  // namespace graft::core
