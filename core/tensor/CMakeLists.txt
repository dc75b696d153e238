# Array is a library of its own, so that rows which only move numbers need no LibTorch.
graft_add_library(array SOURCES array.cpp PUBLIC graft::base graft::sdk)
graft_add_library(tensor SOURCES errors.cpp tensor.cpp PUBLIC graft::array graft::torch)
