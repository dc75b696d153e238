# archive/ reads and writes a .pt2, graph/ runs its graph, fusion/ makes it faster,
# model/ adds the weights, and tasks/ the objectives.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
graft_add_plugin(exported ABI_MINOR 2 SOURCES ${sources})
target_include_directories(exported PRIVATE .)
target_link_libraries(exported PRIVATE graft_tokenizer nlohmann_json::nlohmann_json)

# Each folder is compiled as one file, so that the headers of the SDK and of JSON are parsed once for it.
set_target_properties(exported PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()
