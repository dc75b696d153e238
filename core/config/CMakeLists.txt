find_package(yaml-cpp 0.8 REQUIRED)

graft_add_library(config UNITY
  SOURCES config.cpp length.cpp option.cpp tree.cpp
  PUBLIC graft::base
  PRIVATE yaml-cpp::yaml-cpp)
