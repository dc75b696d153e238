set(GRAFT_UNITY_BATCH 0 CACHE STRING "How many of the host's files are compiled as one; 0 for a whole library")

# graft_add_library(<name> [HOT] FOLDERS <folder>... [EXCEPT <file>...] [PUBLIC <target>...] [PRIVATE <target>...])
#
# The sources below some folders, as the static library graft::<name>. They are compiled as one file, since most of
# the compiler's time goes into the headers of LibTorch and JSON. So their file-local names must differ.
#   HOT  is for code that loops over pixels or bytes itself, or that each operator passes through, and optimises
#        it further.
function(graft_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "HOT" "" "FOLDERS;EXCEPT;PUBLIC;PRIVATE")
  list(TRANSFORM arg_FOLDERS APPEND /*.cpp)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${arg_FOLDERS})
  list(REMOVE_ITEM sources ${arg_EXCEPT})

  add_library(graft_${name} STATIC ${sources})
  add_library(graft::${name} ALIAS graft_${name})
  target_include_directories(graft_${name} PUBLIC .)
  target_link_libraries(graft_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  set_target_properties(graft_${name} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${GRAFT_UNITY_BATCH} POSITION_INDEPENDENT_CODE ON)
  target_compile_options(graft_${name} PRIVATE -fno-semantic-interposition)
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
