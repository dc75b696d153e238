graft_add_library(checkpoint PUBLIC graft::weights PRIVATE graft::config)
