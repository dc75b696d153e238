find_package(GIF REQUIRED)
find_package(JPEG REQUIRED)
find_package(OpenJPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
graft_find_library(avif avif/avif.h)
graft_find_library(turbojpeg turbojpeg.h)
graft_find_library(webp webp/decode.h)
graft_find_library(webpdemux webp/demux.h)

graft_add_library(image HOT
  PUBLIC graft::array
  PRIVATE GIF::GIF JPEG::JPEG openjp2 PNG::PNG TIFF::TIFF external::avif external::turbojpeg external::webpdemux
          external::webp)
# -O3 vectorises the inner loops. Fused multiply-adds would round the weights otherwise than Pillow.
set_source_files_properties(resample.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")
