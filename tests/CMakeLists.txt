find_package(GTest REQUIRED)
include(GoogleTest)

# Everything here is built on request, so that the first `./run train` does not wait for it.
add_custom_target(graft_tests)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
set(CMAKE_CXX_FLAGS_RELEASE -O0)

# graft_add_test(<name> SOURCES <file>... [LIBRARIES <target>...] [DEPENDS <target>...])
# Its cases carry the ctest label <name>.
function(graft_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;DEPENDS")
  add_executable(${name}_tests EXCLUDE_FROM_ALL ${arg_SOURCES})
  target_link_libraries(${name}_tests PRIVATE graft_test_support GTest::gtest_main ${arg_LIBRARIES})
  add_dependencies(graft_tests ${name}_tests)
  if(arg_DEPENDS)
    add_dependencies(${name}_tests ${arg_DEPENDS})
  endif()
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES LABELS ${name} TIMEOUT 600)
endfunction()

add_subdirectory(support)
add_subdirectory(io)
add_subdirectory(plugins)
add_subdirectory(examples)
add_subdirectory(released)
add_subdirectory(abi)
add_subdirectory(unit)
add_subdirectory(kernels)
add_subdirectory(e2e)

# scripts/fuzz builds these with clang. Here they only get compile commands, for clang-tidy.
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL fuzz/host.cpp fuzz/samples.cpp fuzz/weights.cpp)
target_link_libraries(fuzz_targets PRIVATE graft::checkpoint graft::plugin)
