find_package(LibArchive REQUIRED)
find_package(ZLIB REQUIRED)

graft_add_library(archive PUBLIC graft::base PRIVATE LibArchive::LibArchive ZLIB::ZLIB)
