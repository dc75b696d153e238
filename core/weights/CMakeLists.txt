find_package(ZLIB REQUIRED)

graft_add_library(weights HOT PUBLIC graft::array PRIVATE graft::archive ZLIB::ZLIB)
