// `graft train --profile`: where the time of training steps goes.
#pragma once

#include <memory>

#include "base/file.h"

namespace graft::core {

/// While one lives, it times the operators that run within a ProfiledPart. Validation, sampling and
/// loading lie outside those. Only one may live at a time.
class Profiler {
 public:
  Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// Logs the time by phase and by operator, and writes profile.json and trace.json into `folder`.
  void report(const fs::path& folder) const;

  static bool is_on();

  class Recording;

 private:
  std::unique_ptr<Recording> recording_;
};

/// Marks a part of a step, such as the "forward" of a phase. Without a Profiler it does nothing.
class ProfiledPart {
 public:
  ProfiledPart(int64_t step, const std::string& phase, const char* part);
  ProfiledPart(const ProfiledPart&) = delete;
  ProfiledPart& operator=(const ProfiledPart&) = delete;
  ~ProfiledPart();
};

}  // namespace graft::core
