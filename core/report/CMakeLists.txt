find_package(Crc32c REQUIRED)
graft_find_library(gif gif_lib.h)

graft_add_library(report UNITY HOT
  SOURCES animation.cpp artefacts.cpp means.cpp metrics_file.cpp palette.cpp status.cpp tensorboard.cpp
  PUBLIC graft::checkpoint graft::plugin graft::progress
  PRIVATE Crc32c::crc32c external::gif)
