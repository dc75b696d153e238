// Where a long task shows how far it has come. The application supplies one; the host draws nothing.
#pragma once

#include <cstdint>
#include <string>

namespace graft::core {

class ProgressDisplay {
 public:
  virtual ~ProgressDisplay() = default;

  /// Whether show() would draw now. A caller can ask before it formats a costly note.
  virtual bool due() const = 0;
  virtual void show(const std::string& label, int64_t done, int64_t total, const std::string& note) = 0;
};

}  // namespace graft::core
