# graft_add_plugin(<name> SOURCES <file>... [VERSION <version>])
#
# Builds <name>.so from C or C++ sources. It exports only the entry point and may leave no symbol
# undefined. It carries the C++ runtime inside, so it loads in a host from any compiler.
function(graft_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" VERSION SOURCES)
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SOURCES)
    message(FATAL_ERROR "usage: graft_add_plugin(<name> SOURCES <file>... [VERSION <version>])")
  endif()
  if(NOT arg_VERSION)
    set(arg_VERSION "${PROJECT_VERSION}")
  endif()

  add_library(${name} MODULE ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE graft::sdk)
  target_compile_definitions(${name} PRIVATE GRAFT_PLUGIN_NAME="${name}"
                             $<$<BOOL:${arg_VERSION}>:GRAFT_PLUGIN_VERSION="${arg_VERSION}">)
  if(CMAKE_CXX_COMPILER_LOADED)
    target_compile_features(${name} PRIVATE cxx_std_20)
  endif()

  set(exports "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map")
  set_target_properties(${name} PROPERTIES PREFIX "" LINK_DEPENDS "${exports}"
    C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_link_options(${name} PRIVATE "LINKER:--version-script=${exports}" LINKER:--no-undefined
                      LINKER:--as-needed LINKER:--gc-sections)
  # A sanitizer's runtime intercepts the shared C++ runtime, and must not meet a second one.
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(${name} PRIVATE $<$<LINK_LANGUAGE:CXX>:-static-libstdc++ -static-libgcc>)
  endif()
endfunction()
