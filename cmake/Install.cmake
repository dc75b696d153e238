# What an installation holds, and the two archives. The build folder has the same layout, by links, so
# that `graft new` and find_package(graft) work from either:
#
#   bin/                   graft, graft-fetch     lib/libgraft.so    the host, with lib/pkgconfig/graft.pc
#   include/graft/         the SDK                lib/cmake/graft/   its CMake package
#   lib/graft/plugins/     the bundled plugins    share/graft/       catalogue, recipes, templates, examples, docs, licences,
#                                                                    completion scripts, and the report's page
#   lib/graft/runtime/     every library that the programs need beyond glibc
#   lib/graft/libtorch/    LibTorch's headers, for native plugins
#
# Without GRAFT_BUNDLE, the last two and include/dlpack/ are left out, and an installation uses its libraries where they
# are. Those inside CMAKE_INSTALL_PREFIX are named relative to it, so that a package manager can move them together.
include(CMakePackageConfigHelpers)
option(GRAFT_BUNDLE "Put the libraries that graft needs into its installation" ON)

set(package lib/cmake/graft)
set(runtime lib/graft/runtime)
set(package_files sdk/cmake/graftConfig.cmake sdk/cmake/GraftPlugin.cmake sdk/cmake/exports.map)

function(graft_link_into folder)
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}")
  foreach(source IN LISTS ARGN)
    cmake_path(GET source FILENAME name)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
    file(CREATE_LINK "${source}" "${PROJECT_BINARY_DIR}/${folder}/${name}" SYMBOLIC)
  endforeach()
endfunction()

graft_link_into(include sdk/include/graft "${DLPACK_INCLUDE_DIR}/dlpack")
graft_link_into(${package} ${package_files})
graft_link_into(share/graft catalog.yaml configs docs sdk/operators.txt sdk/templates apps/graft/completions)
file(GLOB report_files CONFIGURE_DEPENDS apps/report/page/*)
list(APPEND report_files "${GRAFT_PLOTLY_JS}")
graft_link_into(share/graft/report ${report_files})
write_basic_package_version_file(${package}/graftConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)

# Writes the files that tell CMake and pkg-config where the libraries are. A relative folder starts at the installation.
function(graft_describe_libraries folder torch_headers torch_libraries dlpack dependencies)
  foreach(name IN ITEMS torch_headers torch_libraries dlpack dependencies)
    set(pc_${name} "${${name}}")
    if(NOT IS_ABSOLUTE "${${name}}")
      set(pc_${name} "\${prefix}/${${name}}")
      set(${name} "\${graft_PREFIX}/${${name}}")
    endif()
  endforeach()
  configure_file(cmake/GraftTorch.cmake.in ${folder}/${package}/GraftTorch.cmake @ONLY)
  configure_file(cmake/GraftEmbed.cmake.in ${folder}/${package}/GraftEmbed.cmake @ONLY)
  configure_file(cmake/graft.pc.in ${folder}/lib/pkgconfig/graft.pc @ONLY)
endfunction()

cmake_path(GET DLPACK_INCLUDE_DIR PARENT_PATH environment)
graft_describe_libraries(. "${GRAFT_TORCH_ROOT}/include" "${GRAFT_TORCH_ROOT}/lib" include "${environment}/lib")
if(GRAFT_BUNDLE)
  graft_describe_libraries(to-install lib/graft/libtorch ${runtime} include ${runtime})
else()
  set(folders "")
  foreach(folder IN ITEMS "${GRAFT_TORCH_ROOT}/include" "${GRAFT_TORCH_ROOT}/lib" "${DLPACK_INCLUDE_DIR}" "${environment}/lib")
    cmake_path(IS_PREFIX CMAKE_INSTALL_PREFIX "${folder}" NORMALIZE inside)
    if(inside)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
    endif()
    list(APPEND folders "${folder}")
  endforeach()
  graft_describe_libraries(to-install ${folders})
endif()

# The component `graft` is everything, and `sdk` what a portable plugin needs.
foreach(component IN ITEMS "COMPONENT;graft" "COMPONENT;sdk;EXCLUDE_FROM_ALL")
  install(DIRECTORY sdk/include/graft DESTINATION include ${component})
  install(FILES ${package_files} "${PROJECT_BINARY_DIR}/${package}/graftConfigVersion.cmake" DESTINATION ${package} ${component})
  install(DIRECTORY sdk/templates docs DESTINATION share/graft ${component})
  install(DIRECTORY plugins/examples DESTINATION share/graft/plugins ${component}
          REGEX "/examples/[^/]+/(build|runs|out|fortunes(_.*|.txt)?)$" EXCLUDE)
  install(FILES sdk/operators.txt LICENSE README.md CHANGELOG.md CONTRIBUTING.md DESTINATION share/graft ${component})
endforeach()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME graft)
get_target_property(plugins graft_plugins MANUALLY_ADDED_DEPENDENCIES)
install(TARGETS ${plugins} LIBRARY DESTINATION lib/graft/plugins)
install(TARGETS graft graft-fetch libgraft RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
foreach(folder IN ITEMS ${package} lib/pkgconfig)
  file(GLOB files "${PROJECT_BINARY_DIR}/to-install/${folder}/*")
  install(FILES ${files} DESTINATION ${folder})
endforeach()
install(DIRECTORY examples DESTINATION share/graft REGEX "/examples/[^/]+/(build|runs)$" EXCLUDE)
install(DIRECTORY configs apps/graft/completions DESTINATION share/graft)
install(FILES ${report_files} DESTINATION share/graft/report)
install(FILES catalog.yaml DESTINATION share/graft)

if(GRAFT_BUNDLE)
  set_target_properties(graft graft-fetch PROPERTIES INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../${runtime}")
  set_target_properties(libgraft PROPERTIES INSTALL_RPATH "$ORIGIN/graft/runtime")
else()
  set_target_properties(graft graft-fetch PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
  set_target_properties(libgraft PROPERTIES INSTALL_RPATH "$ORIGIN")
  set_target_properties(${plugins} PROPERTIES INSTALL_RPATH "$ORIGIN/../.." INSTALL_RPATH_USE_LINK_PATH ON)
endif()
# In the build tree too. CMake would otherwise pad the path there with empty entries, which the loader takes for
# the working directory.
set_target_properties(graft graft-fetch libgraft PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)

set(headers "")
foreach(header IN ITEMS CLI/CLI.hpp boost/dll.hpp dlpack/dlpack.h hwy/highway.h indicators/progress_bar.hpp nlohmann/json.hpp)
  find_file(found_header ${header} REQUIRED NO_CACHE)
  list(APPEND headers "${found_header}")
  unset(found_header)
endforeach()
install(CODE "set(programs [[$<TARGET_FILE:graft>;$<TARGET_FILE:graft-fetch>]])
              set(headers [[${headers}]])
              set(scripts [[${GRAFT_PLOTLY_JS}]])
              set(plugins [[${plugins}]])
              set(torch_libraries [[${GRAFT_TORCH_ROOT}/lib]])
              set(runtime ${runtime})
              set(root \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\")
              set(CMAKE_C_COMPILER [[${CMAKE_C_COMPILER}]])
              set(CMAKE_OBJDUMP [[${CMAKE_OBJDUMP}]])")
if(GRAFT_BUNDLE)
  install(DIRECTORY "${DLPACK_INCLUDE_DIR}/dlpack" DESTINATION include)
  foreach(folder IN ITEMS ATen c10 caffe2 fmt torch)
    install(DIRECTORY "${GRAFT_TORCH_ROOT}/include/${folder}" DESTINATION lib/graft/libtorch OPTIONAL)
  endforeach()
  install(SCRIPT cmake/BundleLibraries.cmake)
endif()
install(SCRIPT cmake/BundleLicences.cmake)

set(CPACK_GENERATOR TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_FILE_NAME graft-${PROJECT_VERSION})
set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
set(CPACK_COMPONENT_INCLUDE_TOPLEVEL_DIRECTORY ON)
set(CPACK_COMPONENTS_ALL graft sdk)
set(CPACK_ARCHIVE_GRAFT_FILE_NAME graft-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_ARCHIVE_SDK_FILE_NAME graft-sdk-${PROJECT_VERSION})
include(CPack)
