graft_add_library(io
  SOURCES array.cpp safetensors.cpp
  PUBLIC graft::base graft::sdk)
