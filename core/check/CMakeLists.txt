graft_add_library(check UNITY
  SOURCES check.cpp child.cpp device_check.cpp gradient_checks.cpp library_checks.cpp repeat_checks.cpp rig.cpp
          source_checks.cpp step_checks.cpp subject.cpp
  PUBLIC graft::train)
set_target_properties(graft_check PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
