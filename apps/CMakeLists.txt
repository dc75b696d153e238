find_package(CLI11 2.3 REQUIRED)
find_package(CURL REQUIRED)
find_package(indicators REQUIRED)
find_package(LibArchive REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(ZLIB REQUIRED)

# plotly.js comes inside the Python package plotly. cmake/Install.cmake puts it beside the report page's own files.
cmake_path(CONVERT "$ENV{CMAKE_PREFIX_PATH}" TO_CMAKE_PATH_LIST prefixes)
list(APPEND prefixes ${CMAKE_PREFIX_PATH} ${CMAKE_SYSTEM_PREFIX_PATH})
list(TRANSFORM prefixes APPEND "/lib/python3*/*-packages/plotly/package_data")
file(GLOB package_folders ${prefixes})
find_file(GRAFT_PLOTLY_JS plotly.min.js PATHS ${package_folders} REQUIRED DOC "The file plotly.min.js of plotly.js")

# These two take the host's code from the program that links them.
graft_add_library(app_common FOLDERS common PRIVATE $<COMPILE_ONLY:graft::base> indicators::indicators)
graft_add_library(app_pages FOLDERS options report
  PRIVATE $<COMPILE_ONLY:graft::host> external::turbojpeg OpenSSL::Crypto)

# The row `check` forks and exits, so it is no part of the library.
graft_add_library(commands FOLDERS graft ../core/check
  PRIVATE $<COMPILE_ONLY:graft::formats> $<COMPILE_ONLY:graft::torch> CLI11::CLI11)
# They parse arguments and print; the library does the work.
target_compile_options(graft_commands PRIVATE $<$<CONFIG:Release>:-Og>)
add_executable(graft $<TARGET_OBJECTS:graft_commands>)
target_link_libraries(graft PRIVATE graft::app_common graft::app_pages graft::host)

file(GLOB sources CONFIGURE_DEPENDS fetch/*.cpp)
add_executable(graft-fetch ${sources})
target_link_libraries(graft-fetch PRIVATE
  graft::app_common graft::base CURL::libcurl LibArchive::LibArchive OpenSSL::Crypto ZLIB::ZLIB)

set_target_properties(graft-fetch PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${GRAFT_UNITY_BATCH})
