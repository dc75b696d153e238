find_package(indicators REQUIRED)

graft_add_library(progress
  SOURCES progress.cpp
  PUBLIC graft::base
  PRIVATE indicators::indicators)
