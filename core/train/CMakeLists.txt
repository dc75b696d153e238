graft_add_library(train PUBLIC graft::eval graft::report graft::step)
