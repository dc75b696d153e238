graft_add_library(ops HOT
  SOURCES deterministic.cpp fused_chains.cpp fused_loss.cpp fused_node.cpp fused_update.cpp kernels.cpp
          recording.cpp replay.cpp
  PUBLIC graft::abi)
if(GRAFT_CUDA)
  target_sources(graft_ops PRIVATE cuda_capture.cpp)
  target_link_libraries(graft_ops PRIVATE graft::cuda)
endif()
