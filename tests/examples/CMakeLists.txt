# The examples, each built as a project of its own against an installation of the SDK alone. They join the
# tests' other plugins.
set(sdk "${CMAKE_CURRENT_BINARY_DIR}/sdk")
file(GLOB_RECURSE sdk_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/sdk/include/*" "${PROJECT_SOURCE_DIR}/sdk/cmake/*")
add_custom_command(OUTPUT sdk.installed DEPENDS ${sdk_files} VERBATIM
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${sdk}" projects
  COMMAND "${CMAKE_COMMAND}" --install "${PROJECT_BINARY_DIR}" --component sdk --prefix "${sdk}" > install.log
  COMMAND "${CMAKE_COMMAND}" -E touch sdk.installed)
add_custom_target(examples_sdk DEPENDS sdk.installed)

# A target that builds each project in `folder`, and copies its plugin into `plugins`.
function(graft_build_examples target folder plugins)
  set(home "${PROJECT_BINARY_DIR}/tests/examples")
  get_directory_property(warnings COMPILE_OPTIONS)
  list(JOIN warnings " " warnings)
  file(GLOB lists CONFIGURE_DEPENDS "${folder}/*/CMakeLists.txt")
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH project)
    cmake_path(GET project FILENAME name)
    set(build "${home}/projects/${target}/${name}")
    file(GLOB sources CONFIGURE_DEPENDS "${project}/*.cpp" "${project}/*.hpp")
    add_custom_command(OUTPUT "${plugins}/${name}.so" DEPENDS examples_sdk "${home}/sdk.installed" "${list}" ${sources} VERBATIM
      COMMAND "${CMAKE_COMMAND}" -S "${project}" -B "${build}" -G "${CMAKE_GENERATOR}" --log-level=WARNING
              "-Dgraft_ROOT=${home}/sdk" "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}"
              "-DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}" "-DCMAKE_CXX_FLAGS=${warnings} -Werror"
              -DCMAKE_CXX_FLAGS_RELEASE=-O0
      COMMAND "${CMAKE_COMMAND}" --build "${build}" --parallel 1
      COMMAND "${CMAKE_COMMAND}" -E copy "${build}/${name}.so" "${plugins}/${name}.so")
    list(APPEND libraries "${plugins}/${name}.so")
  endforeach()
  add_custom_target(${target} DEPENDS ${libraries})
endfunction()

set(examples "${PROJECT_SOURCE_DIR}/plugins/examples")
graft_build_examples(examples "${examples}" "${PROJECT_BINARY_DIR}/tests/plugins/good")

# This only gives them compile commands, for clang-tidy.
file(GLOB all_sources CONFIGURE_DEPENDS "${examples}/*/*.cpp")
add_library(example_sources OBJECT EXCLUDE_FROM_ALL ${all_sources})
target_link_libraries(example_sources PRIVATE graft::sdk)
target_compile_definitions(example_sources PRIVATE GRAFT_TARGET_ABI_MINOR=1)
