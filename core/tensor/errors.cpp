#include "tensor/errors.h"

#include <c10/util/Exception.h>

#include "base/log.h"

namespace graft::core {

std::string describe(const std::exception& error) {
  const std::string advice(out_of_memory_advice);
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return "out of memory" + advice;
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  if (from_torch == nullptr || log::verbose()) return error.what();

  std::string line = split(from_torch->what_without_backtrace(), '\n')[0];
  if (const size_t end = line.find(" does not have a deterministic implementation"); end != std::string::npos)
    return line.substr(0, end) + " has no algorithm that repeats on a GPU; set train.deterministic=false";
  const bool out_of_memory = dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
                             line.find("can't allocate memory") != std::string::npos;
  if (!out_of_memory) return line;
  const size_t amount = line.find(" to allocate ");
  return str("out of memory",
             amount == std::string::npos
                 ? ""
                 : " while trying" + line.substr(amount, line.find(". ", amount) - amount),
             advice);
}

}  // namespace graft::core
