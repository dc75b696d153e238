// Prints the host's log on the terminal.
#pragma once

#include "base/log.h"

namespace graft::core::console {

/// Prints for as long as the result lives: information on standard output, and the rest on standard error.
log::Subscription attach();

/// Sends everything to standard error, which leaves standard output to a command's result.
void reserve_stdout();

/// For all ranks but the first, only errors are printed, and they name the rank.
void set_rank(int rank);

/// Draws a line on standard error that the next one replaces and a log message erases. "" erases it too.
void show_status(const std::string& line);

}  // namespace graft::core::console
