find_package(yaml-cpp 0.8 REQUIRED)

graft_add_library(config PUBLIC graft::base PRIVATE yaml-cpp::yaml-cpp)
