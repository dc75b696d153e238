// The table of functions that plugins are given. Each part is filled in next to its code.
#pragma once

#include <graft/graft.h>

#include <set>
#include <string>
#include <vector>

namespace graft::core {

const graft_host& host_table();

/// The tensor references that plugins hold. If it grows from step to step, one of them leaks.
int64_t live_handles();

/// The operators that plugins have looked up.
std::vector<std::string> operators_in_use();

/// Those that have a kernel plugin's replacement now. ops/kernels.h keeps it.
std::set<std::string>& replaced_operators();

void add_autograd(graft_host& host);
void add_calls(graft_host& host);
void add_collectives(graft_host& host);
void add_decoders(graft_host& host);
void add_functions(graft_host& host);
void add_maps(graft_host& host);
void add_modes(graft_host& host);
void add_operators(graft_host& host);
void add_setup(graft_host& host);
void add_tensors(graft_host& host);

}  // namespace graft::core
