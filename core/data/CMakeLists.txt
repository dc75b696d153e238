graft_add_library(data HOT PUBLIC graft::archive graft::audio graft::image graft::plugin)
# These two include LibTorch, which the others do without.
file(GLOB_RECURSE sources *.cpp)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP plain)
set_source_files_properties(transforms/mel.cpp transforms/planes.cpp PROPERTIES UNITY_GROUP torch)
set_target_properties(graft_data PROPERTIES UNITY_BUILD_MODE GROUP)
