find_package(CLI11 2.3 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(graft ${sources})
set_target_properties(graft PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 8)
target_link_libraries(graft PRIVATE graft::app_common graft::app_options graft::app_report graft::check CLI11::CLI11)
