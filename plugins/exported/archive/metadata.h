// The names in an archive that are for people: where a node comes from, and what an output is called.
#pragma once

#include "archive/json.h"
#include "graph/graph.h"

namespace exported {

/// Such as "layer1.0.conv1" and "resnet.py:92: x = self.conv1(x)", as far as the node says.
Origin origin_of(const Json& node);

/// A name for each leaf of what the module returns. A lone tensor is called "0".
std::vector<std::string> output_names(const Json& graph_module);

}  // namespace exported
