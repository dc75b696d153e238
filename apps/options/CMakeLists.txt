graft_add_library(app_options PUBLIC graft::config graft::plugin PRIVATE graft::experiment)
