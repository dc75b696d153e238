graft_add_library(data HOT PUBLIC graft::archive graft::audio graft::image graft::plugin)
# They alone include LibTorch.
set_source_files_properties(transforms/chain.cpp transforms/planes.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
