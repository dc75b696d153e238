# The host. docs/architecture.md says what each folder, or row, is for, and which others it may use.
find_package(Boost 1.74 REQUIRED CONFIG GLOBAL)
find_package(Crc32c REQUIRED)
find_package(GIF REQUIRED GLOBAL)
find_package(JPEG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED GLOBAL)
find_package(OpenJPEG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX) # Without it, at::parallel_for is a plain loop.
find_package(PNG REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED GLOBAL)
find_package(TIFF 4.5 REQUIRED)
find_package(yaml-cpp 0.8 REQUIRED)
find_package(ZLIB REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
graft_find_library(avif avif/avif.h)
graft_find_library(mpg123 mpg123.h)
graft_find_library(sndfile sndfile.h)
graft_find_library(soxr soxr.h)
graft_find_library(turbojpeg turbojpeg.h)
graft_find_library(webp webp/decode.h)
graft_find_library(webpdemux webp/demux.h)
graft_find_library(xxhash xxhash.h)

# All that graft-fetch needs.
graft_add_library(base HOT FOLDERS base config
  PUBLIC nlohmann_json::nlohmann_json Threads::Threads PRIVATE Boost::headers external::xxhash yaml-cpp::yaml-cpp)
target_compile_definitions(graft_base PRIVATE GRAFT_VERSION="${PROJECT_VERSION}")

# The file formats. With Array, they need no LibTorch.
graft_add_library(formats HOT FOLDERS archive audio checkpoint image weights
  PUBLIC graft::base graft::sdk
  PRIVATE external::avif external::mpg123 external::sndfile external::soxr external::turbojpeg external::webpdemux
          external::webp GIF::GIF JPEG::JPEG LibArchive::LibArchive openjp2 PNG::PNG TIFF::TIFF ZLIB::ZLIB)
target_sources(graft_formats PRIVATE tensor/array.cpp)
target_compile_definitions(graft_formats PUBLIC GRAFT_TARGET_ABI_MINOR=GRAFT_NEWEST_ABI_MINOR)
# -O3 vectorises the inner loops. Fused multiply-adds would round the weights otherwise than Pillow.
set_source_files_properties(image/resample.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")

set(with_libtorch data/transforms/chain.cpp data/transforms/planes.cpp)
graft_add_library(data HOT FOLDERS data pretrained report EXCEPT ${with_libtorch}
  PUBLIC graft::formats PRIVATE Crc32c::crc32c GIF::GIF spdlog::spdlog)

graft_add_library(operators HOT FOLDERS abi ops optim plugin runtime tensor EXCEPT ops/cuda_capture.cpp tensor/array.cpp
  PUBLIC graft::formats graft::torch PRIVATE Boost::headers OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_sources(graft_operators PRIVATE ${with_libtorch})
target_compile_definitions(graft_operators PRIVATE BOOST_DLL_USE_STD_FS GRAFT_TORCH_VERSION="${GRAFT_TORCH_VERSION}")

graft_add_library(loop FOLDERS distributed embed eval experiment step train
  EXCEPT distributed/nccl.cpp distributed/no_nccl.cpp PUBLIC graft::formats graft::torch)
target_compile_definitions(graft_loop PRIVATE USE_DISTRIBUTED USE_C10D_GLOO)
target_include_directories(graft_loop SYSTEM PRIVATE "${DLPACK_INCLUDE_DIR}")

# conda-forge's LibTorch has Gloo's code but not its headers. ProcessGroupGloo.hpp holds Gloo's
# types only behind pointers, so declarations can stand in for them.
if(NOT EXISTS "${GRAFT_TORCH_ROOT}/include/gloo/context.h")
  set(stand_ins "${CMAKE_CURRENT_BINARY_DIR}/stand_ins")
  foreach(header algorithm common/error context rendezvous/store transport/device)
    file(CONFIGURE OUTPUT "${stand_ins}/gloo/${header}.h" CONTENT "#include \"distributed/gloo_declarations.h\"\n")
  endforeach()
  target_include_directories(graft_loop SYSTEM PRIVATE "${stand_ins}")
endif()

if(GRAFT_CUDA)
  target_sources(graft_operators PRIVATE ops/cuda_capture.cpp)
  target_link_libraries(graft_operators PRIVATE graft::cuda)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS "${GRAFT_TORCH_ROOT}/../nvidia/nccl/include" REQUIRED)
  target_sources(graft_loop PRIVATE distributed/nccl.cpp)
  target_include_directories(graft_loop SYSTEM PRIVATE "${NCCL_INCLUDE_DIR}")
  target_compile_definitions(graft_loop PRIVATE USE_C10D_NCCL)
  target_link_libraries(graft_loop PRIVATE graft::cuda)
else()
  target_sources(graft_loop PRIVATE distributed/no_nccl.cpp)
endif()

# libgraft.so. It is never unloaded, since its thread and its operators stay.
set(parts graft_loop graft_operators graft_data graft_formats graft_base)
list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/embed/exports.map")
add_library(libgraft SHARED ${objects})
target_link_libraries(libgraft PRIVATE ${parts})
target_include_directories(libgraft SYSTEM INTERFACE "${DLPACK_INCLUDE_DIR}")
target_link_options(libgraft PRIVATE "LINKER:--version-script=${exports}" LINKER:--no-undefined LINKER:-Bsymbolic
                    LINKER:-z,nodelete)
set_target_properties(libgraft PROPERTIES OUTPUT_NAME graft SOVERSION 1 LINK_DEPENDS "${exports}" LINKER_LANGUAGE CXX
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

# For graft's own programs and tests, which also use its C++ symbols.
add_library(graft_host INTERFACE)
add_library(graft::host ALIAS graft_host)
target_link_libraries(graft_host INTERFACE libgraft graft::torch $<COMPILE_ONLY:graft::formats>)
