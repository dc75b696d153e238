// How long the idle threads of LLVM's OpenMP spin before they sleep. KMP_BLOCKTIME and OMP_WAIT_POLICY in the
// environment override all of this.
#pragma once

namespace graft::core {

/// For a process that is graft's own. OpenMP reads the setting once, at its first use.
void limit_spinning_in_process();

/// For the calling thread's team alone, in another program's process.
void limit_spinning_in_team();

/// Cuts the spinning of the calling thread's team short while that thread often has to wait for a core. It is
/// cheap enough for every parallel loop.
void adapt_spinning();

}  // namespace graft::core
