# graft_add_library(<name> [HOT] [BATCH <n>] [SOURCES <file>...] [PUBLIC <target>...] [PRIVATE <target>...])
#
# A row of core/, as the static library graft::<name>. Its sources are by default all those of the folder. Its
# headers are included as "<folder>/x.h" through a directory that holds only that folder, so a row cannot include
# one that it does not link.
#   HOT    is for rows that loop over pixels or bytes themselves, or that each operator passes through,
#          and optimises them further.
#   BATCH  is how many files are compiled as one, by default all, so that LibTorch's and JSON's headers are parsed
#          once for many. Their file-local names must differ.
function(graft_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "HOT" "BATCH" "SOURCES;PUBLIC;PRIVATE")
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(view "${CMAKE_CURRENT_BINARY_DIR}/include")
  file(MAKE_DIRECTORY "${view}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${view}/${folder}" SYMBOLIC)
  if(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  if(NOT arg_BATCH)
    set(arg_BATCH 0)
  endif()

  add_library(graft_${name} STATIC ${arg_SOURCES})
  add_library(graft::${name} ALIAS graft_${name})
  target_include_directories(graft_${name} PUBLIC "${view}")
  target_link_libraries(graft_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  set_target_properties(graft_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${arg_BATCH})
  if(arg_HOT)
    target_compile_options(graft_${name} PRIVATE $<$<CONFIG:Release>:-O2>)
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
