// The conditions on sizes under which a trace is valid. PyTorch records them as Python expressions, such as
// "(L['x'].size()[2] % 2) == 0". They are evaluated as arithmetic, and never run.
#pragma once

#include <map>

#include "graph/graph.h"

namespace exported {

/// `shapes` are by the names of the graph's inputs. A guard passes if it uses anything but sizes and
/// arithmetic, or a size of 1, which tracing rules out for every dynamic axis.
bool guard_fails(std::string_view guard, const std::map<std::string, Shape>& shapes);

}  // namespace exported
