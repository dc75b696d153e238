// Signals only set flags here. The loop acts on them between steps, on all ranks together.
#pragma once

namespace graft::core {

/// SIGINT, SIGTERM and SIGHUP ask to save and stop, and SIGUSR1 to save.
void catch_signals();

/// For start-up, before catch_signals(): the stop signals end the process, as there is nothing to save.
void expect_signals();

/// For a forked child: the stop signals end it again.
void release_signals();

/// Has the effect of a SIGTERM that is caught.
void request_stop();

/// The stop signal that has come, or 0.
int stop_signal();

/// Whether SIGUSR1 has come since the last call.
bool take_save_request();

}  // namespace graft::core
