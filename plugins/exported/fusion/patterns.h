// The chains of ATen's calls for which the host has an operator.
#pragma once

#include "fusion/chain.h"

namespace exported {

struct Fusion {
  const char* kernel;  ///< The operator that a kernel plugin must replace for it to pay.
  bool (*pattern)(Chain&);
};

/// Of two that end in the same call, the longer comes first.
std::vector<Fusion> all_fusions();

}  // namespace exported
