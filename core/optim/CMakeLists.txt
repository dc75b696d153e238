graft_add_library(optim PUBLIC graft::ops)
