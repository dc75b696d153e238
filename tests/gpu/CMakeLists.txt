# The simulated device, and a stand-in for the driver under the names of both its libraries.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
add_custom_target(gpu_stand_ins)

foreach(name IN ITEMS cuda nvidia-ml)
  add_library(fake_${name} MODULE EXCLUDE_FROM_ALL simulator/driver.c)
  set_target_properties(fake_${name} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.1)
  add_dependencies(gpu_stand_ins fake_${name})
endforeach()

# A LibTorch with CUDA has no room for it, and its tests then report a skip.
if(NOT EXISTS "${GRAFT_TORCH_ROOT}/lib/libtorch_cuda.so")
  add_library(simulated_cuda MODULE EXCLUDE_FROM_ALL
    simulator/counts.cpp simulator/device.cpp simulator/memory.cpp simulator/operators.cpp)
  set_target_properties(simulated_cuda PROPERTIES PREFIX "" UNITY_BUILD ON CXX_VISIBILITY_PRESET hidden)
  target_compile_definitions(simulated_cuda PRIVATE NDEBUG)
  target_link_libraries(simulated_cuda PRIVATE graft::torch)
  add_dependencies(gpu_stand_ins simulated_cuda)
endif()
