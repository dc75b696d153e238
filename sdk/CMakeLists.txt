# The SDK needs nothing else in this tree: a plugin's project can add this folder alone.
add_library(graft_sdk INTERFACE)
add_library(graft::sdk ALIAS graft_sdk)
target_include_directories(graft_sdk INTERFACE include)
include(cmake/GraftPlugin.cmake)
