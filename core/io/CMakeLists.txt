find_package(JPEG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
graft_find_library(sndfile sndfile.h)
graft_find_library(soxr soxr.h)
graft_find_library(webp webp/decode.h)
graft_find_library(webpdemux webp/demux.h)

graft_add_library(io HOT
  SOURCES array.cpp extensions.cpp idx.cpp npy.cpp operator_list.cpp safetensors.cpp tar.cpp
          bmp.cpp image.cpp jpeg.cpp orientation.cpp png.cpp resample.cpp webp.cpp
          audio.cpp fourier.cpp mel.cpp
          pickle.cpp torch_read.cpp torch_tensors.cpp torch_write.cpp weights.cpp zip_read.cpp zip_write.cpp
  PUBLIC graft::base graft::sdk
  PRIVATE JPEG::JPEG LibArchive::LibArchive PNG::PNG ZLIB::ZLIB
          external::sndfile external::soxr external::webpdemux external::webp)
# -O3 vectorises the inner loops. Fused multiply-adds would round the weights otherwise than Pillow.
set_source_files_properties(resample.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")
