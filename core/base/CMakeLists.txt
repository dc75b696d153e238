graft_find_library(xxhash xxhash.h)

graft_add_library(base HOT PUBLIC nlohmann_json::nlohmann_json Threads::Threads PRIVATE Boost::headers external::xxhash)
set_source_files_properties(system.cpp PROPERTIES COMPILE_DEFINITIONS GRAFT_VERSION="${PROJECT_VERSION}")
