graft_add_library(eval PUBLIC graft::experiment graft::report)
