#include "command.h"

namespace graft::core {

void define_report(Command& /*command*/) {}

}  // namespace graft::core
