graft_add_library(pretrained PUBLIC graft::data)
