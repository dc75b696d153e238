graft_add_library(ops PUBLIC graft::abi)
