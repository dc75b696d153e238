find_package(CLI11 2.3 REQUIRED)

add_executable(graft
  average.cpp check.cpp command.cpp eval.cpp export.cpp fetch.cpp inspect.cpp main.cpp new.cpp
  output_guard.cpp plugins.cpp probe.cpp sample.cpp set.cpp status.cpp train.cpp)
set_target_properties(graft PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(graft PRIVATE graft::check graft::train CLI11::CLI11)
