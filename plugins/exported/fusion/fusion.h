// Rewrites that make a graph faster, and change its results only by rounding.
#pragma once

#include "graph/graph.h"

namespace exported {

/// Writes in one way what models write in several: linear layers, activations, norms, attention, and calls
/// that do nothing.
void simplify(Graph& graph);

/// Where a tensor is permuted and then only taken apart, takes it apart first.
void split_before_permuting(Graph& graph);

/// Leaves out the work on tokens that nothing reads.
void narrow_to_read_tokens(Graph& graph);

/// Puts the host's fused operators in the place of chains for which a kernel plugin has them, and lets the
/// host choose the layout of images. A graph whose results could depend on strides stays as it is.
void fuse(Graph& graph);

/// If a linear layer gives the only output, its input, its weight and perhaps its bias become the outputs.
/// Returns whether they have.
bool open_head(Graph& graph);

}  // namespace exported
