graft_add_library(step PUBLIC graft::experiment)
