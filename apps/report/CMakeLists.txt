find_package(OpenSSL REQUIRED COMPONENTS Crypto)

# plotly.js comes inside the Python package plotly. cmake/Install.cmake puts it beside the page's own files.
cmake_path(CONVERT "$ENV{CMAKE_PREFIX_PATH}" TO_CMAKE_PATH_LIST prefixes)
list(APPEND prefixes ${CMAKE_PREFIX_PATH} ${CMAKE_SYSTEM_PREFIX_PATH})
list(TRANSFORM prefixes APPEND "/lib/python3*/*-packages/plotly/package_data")
file(GLOB package_folders ${prefixes})
find_file(GRAFT_PLOTLY_JS plotly.min.js PATHS ${package_folders} REQUIRED DOC "The file plotly.min.js of plotly.js")

graft_add_library(app_report HOT
  PUBLIC graft::checkpoint
  PRIVATE graft::config graft::image external::turbojpeg OpenSSL::Crypto)
