# Defines graft::torch from a LibTorch on CMAKE_PREFIX_PATH, or in Torch_ROOT: a conda environment,
# an unpacked archive, or a pip wheel's `torch` folder or its share/cmake.
#
# LibTorch's own CMake package is not used. For a wheel it demands a CUDA toolkit, for conda's build
# a protobuf compiler, and graft needs neither: it compiles no device code.
set(torch_hints "")
foreach(place IN LISTS Torch_ROOT Torch_DIR CMAKE_PREFIX_PATH)
  string(REGEX REPLACE "/share/cmake(/Torch)?/?$" "" place "${place}")
  list(APPEND torch_hints "${place}/lib")
endforeach()
find_library(TORCH_CPU_LIBRARY torch_cpu HINTS ${torch_hints} NO_DEFAULT_PATH)
find_library(TORCH_CPU_LIBRARY torch_cpu)
if(NOT TORCH_CPU_LIBRARY)
  message(FATAL_ERROR "LibTorch was not found. Set Torch_ROOT to its folder, or build with ./run.")
endif()

cmake_path(GET TORCH_CPU_LIBRARY PARENT_PATH torch_lib)
cmake_path(GET torch_lib PARENT_PATH GRAFT_TORCH_ROOT)
file(STRINGS "${GRAFT_TORCH_ROOT}/share/cmake/Torch/TorchConfigVersion.cmake" torch_version REGEX "set\\(PACKAGE_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" GRAFT_TORCH_VERSION "${torch_version}")
if(GRAFT_TORCH_VERSION VERSION_LESS 2.10)
  message(FATAL_ERROR "graft needs LibTorch 2.10 or later, but ${GRAFT_TORCH_ROOT} has ${GRAFT_TORCH_VERSION}.")
elseif(GRAFT_TORCH_VERSION VERSION_GREATER_EQUAL 2.15)
  message(WARNING "graft is tested with LibTorch 2.10 to 2.14; ${GRAFT_TORCH_ROOT} has ${GRAFT_TORCH_VERSION}.")
endif()
message(STATUS "LibTorch ${GRAFT_TORCH_VERSION}: ${GRAFT_TORCH_ROOT}")

add_library(graft::torch INTERFACE IMPORTED GLOBAL)
target_include_directories(graft::torch INTERFACE
  "${GRAFT_TORCH_ROOT}/include" "${GRAFT_TORCH_ROOT}/include/torch/csrc/api/include")
# libtorch.so has no code, but it loads the GPU back ends, which register themselves.
target_link_libraries(graft::torch INTERFACE
  -Wl,--push-state,--no-as-needed "${torch_lib}/libtorch.so" -Wl,--pop-state "${TORCH_CPU_LIBRARY}" "${torch_lib}/libc10.so")

# For the few files that use CUDA's own interfaces.
if(GRAFT_CUDA)
  find_path(CUDA_INCLUDE_DIR cuda_runtime.h PATH_SUFFIXES targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include
            targets/sbsa-linux/include PATHS /usr/local/cuda/include REQUIRED)
  add_library(graft::cuda INTERFACE IMPORTED GLOBAL)
  target_include_directories(graft::cuda INTERFACE "${CUDA_INCLUDE_DIR}")
  target_compile_definitions(graft::cuda INTERFACE GRAFT_CUDA)
  target_link_libraries(graft::cuda INTERFACE "${torch_lib}/libtorch_cuda.so" "${torch_lib}/libc10_cuda.so")
endif()
