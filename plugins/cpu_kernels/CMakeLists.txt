# Only Highway's headers are used, so the plugin needs no library at run time.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

# These are compiled for the vector instructions that entry.c looks for before it calls them.
add_library(cpu_kernels_vector OBJECT
  activations.cpp attention.cpp convolution.cpp dense.cpp matmul.cpp norms.cpp operands.cpp product.cpp
  table.cpp tasks.cpp tiles.cpp unfolded.cpp winograd.cpp)
target_link_libraries(cpu_kernels_vector PRIVATE graft::sdk)
target_include_directories(cpu_kernels_vector SYSTEM PRIVATE "${HIGHWAY_INCLUDE_DIR}")
target_compile_definitions(cpu_kernels_vector PRIVATE HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES)
target_compile_options(cpu_kernels_vector PRIVATE $<$<CONFIG:Release>:-O2>)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(cpu_kernels_vector PRIVATE -march=x86-64-v3)
endif()
set_target_properties(cpu_kernels_vector PROPERTIES UNITY_BUILD ON POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

graft_add_plugin(cpu_kernels SOURCES entry.c)
target_link_libraries(cpu_kernels PRIVATE cpu_kernels_vector)
set_target_properties(cpu_kernels PROPERTIES LINKER_LANGUAGE CXX)
