#include "command.h"

namespace graft::core {

void define_completion(Command& /*command*/) {}

}  // namespace graft::core
