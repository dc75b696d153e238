# Array is a library of its own, so that rows which only move numbers need no LibTorch.
graft_add_library(array SOURCES array.cpp PUBLIC graft::base graft::sdk)
target_compile_definitions(graft_array PUBLIC GRAFT_TARGET_ABI_MINOR=GRAFT_NEWEST_ABI_MINOR)
graft_add_library(tensor SOURCES errors.cpp tensor.cpp PUBLIC graft::array graft::torch)
