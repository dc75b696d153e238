cmake_minimum_required(VERSION 3.20)
project(heat VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(graft REQUIRED)
graft_add_plugin(surrogate ABI_MINOR 1 SOURCES surrogate.cpp)

add_executable(heat heat.c)
target_link_libraries(heat PRIVATE graft::embed m)
