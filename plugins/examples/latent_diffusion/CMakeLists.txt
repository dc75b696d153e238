cmake_minimum_required(VERSION 3.20)
project(latent_diffusion VERSION 1.0.0 LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# It is found beside the graft on your PATH. -Dgraft_ROOT=FOLDER chooses another.
find_package(graft REQUIRED)
graft_add_plugin(latent_diffusion ABI_MINOR 1 SOURCES model.cpp)
