# find_package(graft) gives graft_add_plugin() and graft::sdk; and, from a whole installation, graft::embed
# and graft::torch.
get_filename_component(graft_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT TARGET graft::sdk)
  add_library(graft::sdk INTERFACE IMPORTED)
  target_include_directories(graft::sdk INTERFACE "${graft_PREFIX}/include")
endif()
include("${CMAKE_CURRENT_LIST_DIR}/GraftPlugin.cmake")
if(NOT TARGET graft::torch)
  include("${CMAKE_CURRENT_LIST_DIR}/GraftTorch.cmake" OPTIONAL)
endif()
if(NOT TARGET graft::embed)
  include("${CMAKE_CURRENT_LIST_DIR}/GraftEmbed.cmake" OPTIONAL)
endif()
