graft_add_library(runtime PUBLIC graft::tensor PRIVATE graft::config)
