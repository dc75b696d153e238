add_executable(bench-save save.cpp)
target_link_libraries(bench-save PRIVATE graft::host)

add_executable(bench-loader loader.cpp)
target_link_libraries(bench-loader PRIVATE graft::app_common graft::host)
add_dependencies(bench-loader transforms)

add_executable(bench-kernels kernels.cpp)
target_link_libraries(bench-kernels PRIVATE graft::app_common graft::host)
add_dependencies(bench-kernels cpu_kernels)
