find_package(Boost 1.74 REQUIRED CONFIG)
find_package(OpenMP REQUIRED COMPONENTS CXX) # Without it, at::parallel_for is a plain loop.

graft_add_library(plugin UNITY
  SOURCES autograd.cpp boundary.cpp call.cpp fused_block.cpp fused_update.cpp host_table.cpp installation.cpp
          instance.cpp kernels.cpp library.cpp manifest.cpp map.cpp model.cpp modes.cpp operators.cpp registry.cpp
          setup.cpp shared_object.cpp source.cpp structure.cpp tensors.cpp
  PUBLIC graft::config graft::io graft::sdk graft::torch
  PRIVATE Boost::headers OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
set_target_properties(graft_plugin PROPERTIES UNITY_BUILD_BATCH_SIZE 11)
set_source_files_properties(library.cpp PROPERTIES
  COMPILE_DEFINITIONS "BOOST_DLL_USE_STD_FS;GRAFT_TORCH_VERSION=\"${GRAFT_TORCH_VERSION}\"")
