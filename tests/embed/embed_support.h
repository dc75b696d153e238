// Sessions inside the test's own process, beside the `graft` command.
#pragma once

#include <graft/embed.hpp>

#include "support/process.h"

namespace graft::core {

using Embedded = embed::Session;

class Embedding : public Workspace {
 protected:
  static embed::Options options(const Words& overrides = {}) {
    return {.overrides = Words{"train.threads=1"} + overrides,
            .plugin_path = {build_dir() / "tests/plugins/good"}};
  }

  Embedded start(const std::string& config, const std::string& run_name, const Words& overrides = {},
                 const std::string& resume = "") const {
    embed::Options given = options(overrides);
    given.run_dir = here / run_name;
    given.resume = resume;
    return Embedded::open_training(config, given);
  }

  Embedded open(const std::string& run_name, const Words& overrides = {}) const {
    return Embedded::open(here / run_name, options(overrides));
  }

  static std::string mirror() { return source_dir() / "tests/plugins/mirror.yaml"; }

  /// A batch for mirror().
  std::vector<embed::Field> pairs() const { return {{"x", xs.data(), {2, 3}}, {"y", ys.data(), {2, 3}}}; }

  /// Takes the steps that are left, on the config's own data or on `batch`.
  static void finish(Embedded session, const std::vector<embed::Field>& batch = {}) {
    while (session.status().is_over == 0) session.step(batch);
    session.close();
  }

  std::vector<float> xs{1, 2, 3, 4, 5, 6};
  std::vector<float> ys{2, 4, 6, 8, 10, 12};
};

template <class T = float>
std::vector<T> result_values(const embed::Results& results, const std::string& name) {
  const embed::Values<T> values = results.values<T>(name);
  return {values.begin(), values.end()};
}

/// "CODE: message" of the error that `action` throws.
inline std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const embed::Error& error) {
    return str(error.code(), ": ", error.what());
  }
  return "no error";
}

inline auto is_error(uint32_t code, const std::string& cause) {
  return AllOf(::testing::StartsWith(str(code, ": ")), HasSubstr(cause));
}

}  // namespace graft::core
