find_package(yaml-cpp 0.8 REQUIRED)

graft_add_library(config UNITY
  SOURCES config.cpp edits.cpp length.cpp option.cpp read_yaml.cpp tree.cpp write_yaml.cpp
  PUBLIC graft::base
  PRIVATE yaml-cpp::yaml-cpp)
