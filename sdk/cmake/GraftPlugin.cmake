# graft_add_plugin(<name> [NATIVE] SOURCES <file>... [VERSION <version>] [ABI_MINOR <n>])
#
# Builds <name>.so from C or C++ sources. It exports only the entry point and may leave no symbol
# undefined. It carries the C++ runtime inside, so it loads in a host from any compiler.
#   NATIVE     links the host's LibTorch and shares its C++ runtime, for <graft/torch.hpp>.
#   ABI_MINOR  is the oldest ABI 1.<n> that it loads in, and the newest that it can use; by default 0.
function(graft_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg NATIVE "VERSION;ABI_MINOR" SOURCES)
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SOURCES)
    message(FATAL_ERROR "usage: graft_add_plugin(<name> [NATIVE] SOURCES <file>... [VERSION <version>] [ABI_MINOR <n>])")
  endif()
  if(arg_NATIVE AND NOT TARGET graft::torch)
    message(FATAL_ERROR "A NATIVE plugin needs the LibTorch of a whole graft installation; this is the SDK alone.")
  endif()
  if(NOT arg_VERSION)
    set(arg_VERSION "${PROJECT_VERSION}")
  endif()

  add_library(${name} MODULE ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE graft::sdk)
  target_compile_definitions(${name} PRIVATE GRAFT_PLUGIN_NAME="${name}"
                             $<$<BOOL:${arg_VERSION}>:GRAFT_PLUGIN_VERSION="${arg_VERSION}">
                             $<$<BOOL:${arg_ABI_MINOR}>:GRAFT_TARGET_ABI_MINOR=${arg_ABI_MINOR}>)
  if(CMAKE_CXX_COMPILER_LOADED)
    target_compile_features(${name} PRIVATE cxx_std_20)
  endif()

  set(exports "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map")
  set_target_properties(${name} PROPERTIES PREFIX "" LINK_DEPENDS "${exports}"
    C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_link_options(${name} PRIVATE "LINKER:--version-script=${exports}" LINKER:--no-undefined
                      LINKER:--as-needed LINKER:--gc-sections)
  # Some compilers' C++ runtime brings megabytes of debugging information.
  target_link_options(${name} PRIVATE $<$<CONFIG:Release>:LINKER:--strip-debug>)
  if(arg_NATIVE)
    target_link_libraries(${name} PRIVATE graft::torch)
    set_target_properties(${name} PROPERTIES SKIP_BUILD_RPATH ON) # The host has loaded LibTorch already.
  elseif(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize") # A sanitizer must not meet a second C++ runtime.
    target_link_options(${name} PRIVATE $<$<LINK_LANGUAGE:CXX>:-static-libstdc++ -static-libgcc>)
  endif()
endfunction()
