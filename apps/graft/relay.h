// The process of one entry of log.reporters. report/relay.h has its messages.
#pragma once

namespace graft::core {

/// Hands the job's reports to the reporter, until the job ends. Returns the exit status.
int relay_reports();

}  // namespace graft::core
