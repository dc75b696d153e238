#include "command.h"

namespace graft::core {

void define_schema(Command& /*command*/) {}

}  // namespace graft::core
