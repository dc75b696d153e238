find_package(JPEG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)

graft_add_test(io
  SOURCES audio_test.cpp files_test.cpp image_formats_test.cpp image_test.cpp stored_array_test.cpp weights_test.cpp
          whole_clips_test.cpp
  LIBRARIES graft::io JPEG::JPEG LibArchive::LibArchive PNG::PNG ZLIB::ZLIB)

# For scripts/check_formats.py.
add_executable(io_probe EXCLUDE_FROM_ALL probe.cpp)
target_link_libraries(io_probe PRIVATE graft::io)
