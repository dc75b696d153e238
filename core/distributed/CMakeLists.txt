graft_add_library(distributed
  SOURCES gloo.cpp group.cpp network.cpp ranks.cpp reducer.cpp rendezvous.cpp sum.cpp
  PUBLIC graft::tensor PRIVATE graft::runtime)
target_compile_definitions(graft_distributed PRIVATE USE_DISTRIBUTED USE_C10D_GLOO)

# conda-forge's LibTorch has Gloo's code but not its headers. ProcessGroupGloo.hpp holds Gloo's
# types only behind pointers, so declarations can stand in for them. Only gloo.cpp sees them.
if(NOT EXISTS "${GRAFT_TORCH_ROOT}/include/gloo/context.h")
  set(stand_ins "${CMAKE_CURRENT_BINARY_DIR}/stand_ins")
  foreach(header algorithm common/error context rendezvous/store transport/device)
    file(CONFIGURE OUTPUT "${stand_ins}/gloo/${header}.h" CONTENT "#include \"distributed/gloo_declarations.h\"\n")
  endforeach()
  target_include_directories(graft_distributed SYSTEM PRIVATE "${stand_ins}")
endif()

if(GRAFT_CUDA)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS "${GRAFT_TORCH_ROOT}/../nvidia/nccl/include" REQUIRED)
  target_sources(graft_distributed PRIVATE nccl.cpp)
  target_include_directories(graft_distributed SYSTEM PRIVATE "${NCCL_INCLUDE_DIR}")
  target_compile_definitions(graft_distributed PRIVATE USE_C10D_NCCL)
  target_link_libraries(graft_distributed PRIVATE graft::cuda)
else()
  target_sources(graft_distributed PRIVATE no_nccl.cpp)
endif()
