graft_add_library(data HOT PUBLIC graft::archive graft::audio graft::image graft::plugin)
set_source_files_properties(transforms/planes.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # It alone includes LibTorch.
