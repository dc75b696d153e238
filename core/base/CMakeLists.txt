find_package(spdlog REQUIRED)
graft_find_library(xxhash xxhash.h)

graft_add_library(base HOT
  SOURCES escape.cpp file.cpp hash.cpp json.cpp log.cpp random.cpp resources.cpp scratch.cpp system.cpp text.cpp
  PUBLIC nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE external::xxhash spdlog::spdlog)
set_source_files_properties(system.cpp PROPERTIES COMPILE_DEFINITIONS GRAFT_VERSION="${PROJECT_VERSION}")
