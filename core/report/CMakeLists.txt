find_package(Crc32c REQUIRED)
find_package(spdlog REQUIRED)
graft_find_library(gif gif_lib.h)

graft_add_library(report HOT
  PUBLIC graft::audio graft::checkpoint graft::image
  PRIVATE Crc32c::crc32c external::gif spdlog::spdlog)
