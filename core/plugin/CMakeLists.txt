graft_add_library(plugin PUBLIC graft::ops PRIVATE Boost::headers ${CMAKE_DL_LIBS})
target_compile_definitions(graft_plugin PRIVATE BOOST_DLL_USE_STD_FS GRAFT_TORCH_VERSION="${GRAFT_TORCH_VERSION}")
