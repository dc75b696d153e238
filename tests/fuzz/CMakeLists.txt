# A project of its own, which tests/fuzz/run builds with clang. Its table arrives as FUZZ_TARGETS, a list
# of <name>:<row>, and makes fuzz_<name> from <name>.cpp and graft::<row>.
cmake_minimum_required(VERSION 3.27)
project(graft VERSION 0.0.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
add_compile_options(-O1 -g1 -fno-omit-frame-pointer -fsanitize=fuzzer-no-link,address,undefined
                    -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=fuzzer,address,undefined)

include(../../cmake/Libraries.cmake)
include(../../cmake/LibTorch.cmake)
add_subdirectory(../../sdk sdk EXCLUDE_FROM_ALL)
add_subdirectory(../../core core EXCLUDE_FROM_ALL)

# The manifest's reader alone, without the rest of its row, which needs LibTorch.
add_library(host_parsers STATIC ../../core/plugin/manifest.cpp ../../core/plugin/shared_object.cpp)
add_library(graft::host_parsers ALIAS host_parsers)
target_include_directories(host_parsers PUBLIC ../../core)
target_link_libraries(host_parsers PUBLIC graft::formats)

# The readers of the `exported` plugin's JSON, which call nothing of a host.
list(APPEND readers arguments json metadata payloads read_graph vocabulary)
list(TRANSFORM readers REPLACE ".+" "../../plugins/exported/archive/\\0.cpp")
add_library(pt2_readers STATIC ${readers} ../../plugins/exported/graph/guards.cpp)
add_library(graft::pt2_readers ALIAS pt2_readers)
set_target_properties(pt2_readers PROPERTIES UNITY_BUILD ON)
target_include_directories(pt2_readers PUBLIC ../../plugins/exported)
target_link_libraries(pt2_readers PUBLIC graft::base graft::sdk nlohmann_json::nlohmann_json)

foreach(target IN LISTS FUZZ_TARGETS)
  string(REPLACE ":" ";" target "${target}")
  list(POP_FRONT target name row)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE graft::${row})
endforeach()
