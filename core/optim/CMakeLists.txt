graft_add_library(optim HOT PUBLIC graft::plugin)
