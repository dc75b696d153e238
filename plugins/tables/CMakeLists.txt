file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
graft_add_plugin(tables ABI_MINOR 1 SOURCES ${sources})
# Arrow's headers are slow to compile, so the files that include them are a group of their own.
file(GLOB readers formats/*.cpp cells.cpp)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP rows)
set_source_files_properties(${readers} PROPERTIES UNITY_GROUP formats)
set_target_properties(tables PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_include_directories(tables PRIVATE .)

graft_find_library(arrow arrow/api.h)
graft_find_library(parquet parquet/arrow/reader.h)
target_link_libraries(tables PRIVATE external::arrow external::parquet graft_tokenizer nlohmann_json::nlohmann_json)
# Arrow passes C++ objects and exceptions, so this plugin shares its C++ runtime.
get_target_property(options tables LINK_OPTIONS)
list(FILTER options EXCLUDE REGEX static-lib)
set_target_properties(tables PROPERTIES LINK_OPTIONS "${options}")
