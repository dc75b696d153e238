cmake_minimum_required(VERSION 3.20)
project(serve LANGUAGES CXX)

find_package(graft REQUIRED)
find_package(httplib REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(serve serve.cpp)
target_compile_features(serve PRIVATE cxx_std_17)
target_link_libraries(serve PRIVATE graft::embed httplib::httplib nlohmann_json::nlohmann_json)
