// The repeated modules of a graph as regions, which `train.recompute` computes again in the backward pass.
#pragma once

#include "graph/graph.h"

namespace exported {

/// Makes a `region` node of each numbered block, such as "layers.3". This is the last pass: no other looks
/// into a region.
Graph with_regions(Graph graph);

}  // namespace exported
