find_package(GIF REQUIRED)
find_package(JPEG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(OpenJPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(ZLIB REQUIRED)
graft_find_library(avif avif/avif.h)
graft_find_library(mpg123 mpg123.h)
graft_find_library(sndfile sndfile.h)
graft_find_library(soxr soxr.h)
graft_find_library(turbojpeg turbojpeg.h)
graft_find_library(webp webp/decode.h)
graft_find_library(webpdemux webp/demux.h)

graft_add_library(io HOT
  SOURCES array.cpp extensions.cpp foreign_types.cpp idx.cpp npy.cpp operator_list.cpp safetensors.cpp stored_array.cpp tar.cpp
          avif.cpp bmp.cpp colour.cpp gif.cpp image.cpp jpeg.cpp jpeg2000.cpp orientation.cpp png.cpp pnm.cpp resample.cpp
          tiff.cpp tiff_file.cpp webp.cpp
          audio.cpp audio_containers.cpp fourier.cpp mel.cpp mpeg.cpp ogg.cpp sndfile.cpp
          pickle.cpp torch_read.cpp torch_tensors.cpp torch_write.cpp weights.cpp zip_read.cpp zip_write.cpp
  PUBLIC graft::base graft::sdk
  PRIVATE GIF::GIF JPEG::JPEG LibArchive::LibArchive openjp2 PNG::PNG TIFF::TIFF ZLIB::ZLIB
          external::avif external::mpg123 external::sndfile external::soxr
          external::turbojpeg external::webpdemux external::webp)
# -O3 vectorises the inner loops. Fused multiply-adds would round the weights otherwise than Pillow.
set_source_files_properties(resample.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")
