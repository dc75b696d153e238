// `graft check`: named checks of a plugin. Its code runs only in child processes, so that a crash or
// a hang is a result like any other.
#pragma once

#include <functional>

#include "experiment/loaded_config.h"

namespace graft::core {

/// `from` is the config to check with, or empty.
struct CheckArguments : ConfigArguments {
  fs::path plugin;        ///< A file, a library's name or a component's.
  std::string only;       ///< Names of checks, separated by commas; "" means all.
  int64_t timeout = 120;  ///< Seconds for each child.
};

struct CheckResult {
  enum class Result : uint8_t { passed, failed, skipped };

  std::string target;  ///< "library my_gan" or "model my_gan".
  std::string check;
  Result result = Result::passed;
  std::string note;
};

/// Calls `report` after each check. It forks, so this process must not have started a thread.
void check_plugin(const CheckArguments& arguments, const std::function<void(const CheckResult&)>& report);

}  // namespace graft::core
