// The life of a graft_session: opening it, running a call in its turn, and ending it, at the latest when the
// program exits. Each function waits for the worker thread, and returns its error as the C API does.
#pragma once

#include "embed/session.h"

namespace graft::core {

graft_error* open_handle(const fs::path& from, const graft_session_options& options, bool trains,
                         graft_session*& opened);

graft_error* call_handle(graft_session& handle, const std::function<void(Session&)>& work);

/// Also frees it.
graft_error* close_handle(graft_session& handle);

}  // namespace graft::core
