// The names in an archive that are for people: where a node comes from, and what an output is called.
#pragma once

#include "archive/json.h"

namespace exported {

/// "in the module layer1.0.conv1, at resnet.py:92: x = self.conv1(x)", as far as the node says.
std::string origin_of(const Json& node);

/// A name for each leaf of what the module returns. A lone tensor is called "0".
std::vector<std::string> output_names(const Json& graph_module);

}  // namespace exported
