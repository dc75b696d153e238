#include "abi/boundary.h"

#include <memory>

#include "base/log.h"

namespace graft::core {

graft_error* current_error() noexcept {
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): without memory for an error, the process ends.
  const auto make = [](uint32_t code, const std::string& message) { return new graft_error{code, message}; };
  try {
    throw;
  } catch (const Interrupted& error) {
    return make(GRAFT_ERROR_INTERRUPTED, error.what());
  } catch (const InputError& error) {
    return make(GRAFT_ERROR_INPUT, error.what());
  } catch (const std::exception& error) {
    return make(GRAFT_ERROR_FAILED, describe(error));
  } catch (...) {
    return make(GRAFT_ERROR_FAILED, "an unknown exception");
  }
}

void throw_error(graft_error* error, const std::string& prefix) {
  const std::unique_ptr<graft_error> owned(error);
  // A native plugin passes LibTorch's errors on with their stack.
  if (!log::verbose())
    owned->message = owned->message.substr(0, owned->message.find("\nException raised from"));
  if (owned->code == GRAFT_ERROR_INTERRUPTED) throw Interrupted();
  if (owned->code == GRAFT_ERROR_INPUT) throw InputError(prefix, owned->message);
  throw Error(prefix, owned->message);
}

std::vector<std::string> read_strings(const char* const* list) {
  std::vector<std::string> strings;
  for (; list != nullptr && *list != nullptr; ++list) strings.emplace_back(*list);
  return strings;
}

}  // namespace graft::core
