# The examples, each built as a project of its own against an installation of the SDK alone. They join the
# tests' other plugins.
set(sdk "${CMAKE_CURRENT_BINARY_DIR}/sdk")
set(plugins "${PROJECT_BINARY_DIR}/tests/plugins/good")
file(GLOB_RECURSE sdk_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/sdk/include/*" "${PROJECT_SOURCE_DIR}/sdk/cmake/*")
add_custom_command(OUTPUT sdk.installed DEPENDS ${sdk_files} VERBATIM
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${sdk}" projects
  COMMAND "${CMAKE_COMMAND}" --install "${PROJECT_BINARY_DIR}" --component sdk --prefix "${sdk}" > install.log
  COMMAND "${CMAKE_COMMAND}" -E touch sdk.installed)

get_directory_property(warnings COMPILE_OPTIONS)
list(JOIN warnings " " warnings)
file(GLOB lists CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/plugins/examples/*/CMakeLists.txt")
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp" "${folder}/*.hpp")
  add_custom_command(OUTPUT "${plugins}/${name}.so" DEPENDS sdk.installed "${list}" ${sources} VERBATIM
    COMMAND "${CMAKE_COMMAND}" -S "${folder}" -B projects/${name} -G "${CMAKE_GENERATOR}" --log-level=WARNING
            "-Dgraft_ROOT=${sdk}" "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}"
            "-DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}" "-DCMAKE_CXX_FLAGS=${warnings} -Werror"
            -DCMAKE_CXX_FLAGS_RELEASE=-O0
    COMMAND "${CMAKE_COMMAND}" --build projects/${name} --parallel 1
    COMMAND "${CMAKE_COMMAND}" -E copy projects/${name}/${name}.so "${plugins}/${name}.so")
  list(APPEND libraries "${plugins}/${name}.so")
  list(APPEND all_sources ${sources})
endforeach()
add_custom_target(examples DEPENDS ${libraries})

# This only gives them compile commands, for clang-tidy.
add_library(example_sources OBJECT EXCLUDE_FROM_ALL ${all_sources})
target_link_libraries(example_sources PRIVATE graft::sdk)
