graft_add_library(check PUBLIC graft::train)
