find_package(Boost 1.74 REQUIRED CONFIG)
find_package(OpenMP REQUIRED COMPONENTS CXX) # Without it, at::parallel_for is a plain loop.

graft_add_library(plugin UNITY
  SOURCES autograd.cpp boundary.cpp call.cpp host_table.cpp instance.cpp kernels.cpp library.cpp manifest.cpp map.cpp
          model.cpp modes.cpp operators.cpp registry.cpp setup.cpp source.cpp structure.cpp tensors.cpp
  PUBLIC graft::config graft::io graft::sdk graft::torch
  PRIVATE Boost::headers OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
set_source_files_properties(library.cpp PROPERTIES
  COMPILE_DEFINITIONS "BOOST_DLL_USE_STD_FS;GRAFT_TORCH_VERSION=\"${GRAFT_TORCH_VERSION}\"")
