cmake_minimum_required(VERSION 3.25)
project(graft VERSION 0.1.0 LANGUAGES C CXX)

option(GRAFT_TESTS "Define the tests; they are built by the target graft_tests" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}") # The time is spent in LibTorch.
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
# Designated initialisers leave members out on purpose: those are zero.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)

include(cmake/Libraries.cmake)
include(cmake/LibTorch.cmake)

add_subdirectory(sdk)
add_subdirectory(core)
add_subdirectory(apps)
add_subdirectory(plugins)
add_subdirectory(tools EXCLUDE_FROM_ALL)
add_subdirectory(bench EXCLUDE_FROM_ALL)
if(GRAFT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
