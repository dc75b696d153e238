# What an installation holds, and the two archives. The build folder has the same layout, by links, so
# that `graft new` and find_package(graft) work from either:
#
#   bin/                   graft, graft-fetch     lib/libgraft.so    the host, with lib/pkgconfig/graft.pc
#   include/graft/         the SDK                lib/cmake/graft/   its CMake package
#   lib/graft/plugins/     the bundled plugins    share/graft/       catalogue, recipes, templates, examples, docs, licences,
#                                                                    completion scripts, and the report's page
#   lib/graft/runtime/     every library that the programs need beyond glibc
#   lib/graft/libtorch/    LibTorch's headers, for native plugins
include(CMakePackageConfigHelpers)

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

set(torch_headers "${GRAFT_TORCH_ROOT}/include")
set(torch_libraries "${GRAFT_TORCH_ROOT}/lib")
configure_file(cmake/GraftTorch.cmake.in ${package}/GraftTorch.cmake @ONLY)
cmake_path(GET DLPACK_INCLUDE_DIR PARENT_PATH environment)
set(dependencies "${environment}/lib")
configure_file(cmake/GraftEmbed.cmake.in ${package}/GraftEmbed.cmake @ONLY)
configure_file(cmake/graft.pc.in lib/pkgconfig/graft.pc @ONLY)
set(dependencies "\${prefix}/${runtime}")
configure_file(cmake/graft.pc.in to-install/graft.pc @ONLY)
set(dependencies "\${graft_PREFIX}/${runtime}")
configure_file(cmake/GraftEmbed.cmake.in to-install/GraftEmbed.cmake @ONLY)
set(torch_headers "\${graft_PREFIX}/lib/graft/libtorch")
set(torch_libraries "\${graft_PREFIX}/${runtime}")
configure_file(cmake/GraftTorch.cmake.in to-install/GraftTorch.cmake @ONLY)

# The component `graft` is everything, and `sdk` what a portable plugin needs.
foreach(component IN ITEMS "COMPONENT;graft" "COMPONENT;sdk;EXCLUDE_FROM_ALL")
  install(DIRECTORY sdk/include/graft DESTINATION include ${component})
  install(FILES ${package_files} "${PROJECT_BINARY_DIR}/${package}/graftConfigVersion.cmake" DESTINATION ${package} ${component})
  install(DIRECTORY sdk/templates docs DESTINATION share/graft ${component})
  install(DIRECTORY plugins/examples DESTINATION share/graft/plugins ${component}
          REGEX "/examples/[^/]+/(build|runs|out|fortunes(_.*|.txt)?)$" EXCLUDE)
  install(FILES sdk/operators.txt LICENSE README.md DESTINATION share/graft ${component})
endforeach()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME graft)
get_target_property(plugins graft_plugins MANUALLY_ADDED_DEPENDENCIES)
install(TARGETS ${plugins} LIBRARY DESTINATION lib/graft/plugins)
install(TARGETS graft graft-fetch libgraft RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(DIRECTORY "${DLPACK_INCLUDE_DIR}/dlpack" DESTINATION include)
install(FILES "${PROJECT_BINARY_DIR}/to-install/GraftEmbed.cmake" DESTINATION ${package})
install(FILES "${PROJECT_BINARY_DIR}/to-install/graft.pc" DESTINATION lib/pkgconfig)
install(DIRECTORY examples DESTINATION share/graft REGEX "/examples/[^/]+/(build|runs)$" EXCLUDE)
install(DIRECTORY configs apps/graft/completions DESTINATION share/graft)
install(FILES ${report_files} DESTINATION share/graft/report)
install(FILES catalog.yaml DESTINATION share/graft)
install(FILES "${PROJECT_BINARY_DIR}/to-install/GraftTorch.cmake" DESTINATION ${package})
foreach(folder IN ITEMS ATen c10 caffe2 fmt torch)
  install(DIRECTORY "${GRAFT_TORCH_ROOT}/include/${folder}" DESTINATION lib/graft/libtorch OPTIONAL)
endforeach()
# In the build tree too. CMake would otherwise pad the path there with empty entries, which the loader takes for
# the working directory.
set_target_properties(graft graft-fetch PROPERTIES INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../${runtime}")
set_target_properties(libgraft PROPERTIES INSTALL_RPATH "$ORIGIN/graft/runtime")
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
              set(CMAKE_OBJDUMP [[${CMAKE_OBJDUMP}]])")
install(SCRIPT cmake/BundleLibraries.cmake)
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
