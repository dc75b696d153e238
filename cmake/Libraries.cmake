# graft_add_library(<row> [UNITY] [HOT] SOURCES <file>... [PUBLIC <target>...] [PRIVATE <target>...])
#
# One row of core/, as the static library graft::<row>. Its headers are included as "<row>/x.h"
# through a folder that holds only that row, so a row cannot include one that it does not link.
#   UNITY  compiles its files in groups, so that LibTorch's or JSON's headers are parsed once for
#          many; their file-local names must then differ.
#   HOT    is for rows that loop over pixels or bytes themselves, and optimises them further.
function(graft_add_library row)
  cmake_parse_arguments(PARSE_ARGV 1 arg "UNITY;HOT" "" "SOURCES;PUBLIC;PRIVATE")
  set(view "${CMAKE_CURRENT_BINARY_DIR}/include")
  file(MAKE_DIRECTORY "${view}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${view}/${row}" SYMBOLIC)

  add_library(graft_${row} STATIC ${arg_SOURCES})
  add_library(graft::${row} ALIAS graft_${row})
  target_include_directories(graft_${row} PUBLIC "${view}")
  target_link_libraries(graft_${row} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  set_target_properties(graft_${row} PROPERTIES UNITY_BUILD ${arg_UNITY})
  if(arg_HOT)
    target_compile_options(graft_${row} PRIVATE $<$<CONFIG:Release>:-O2>)
  endif()
endfunction()

# graft_find_library(<name> <header>) defines external::<name> for a library with no CMake package.
function(graft_find_library name header)
  if(TARGET external::${name})
    return()
  endif()
  find_library(${name}_LIBRARY ${name} REQUIRED)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  add_library(external::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(external::${name} PROPERTIES IMPORTED_LOCATION "${${name}_LIBRARY}"
                        INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
endfunction()
