cmake_minimum_required(VERSION 3.20)
project(self_distillation VERSION 1.0.0 LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# It is found beside the graft on your PATH. -Dgraft_ROOT=FOLDER chooses another.
find_package(graft REQUIRED)
graft_add_plugin(self_distillation ABI_MINOR 1 SOURCES model.cpp views.cpp)
