find_package(httplib REQUIRED)
graft_find_library(gif gif_lib.h)

# These run the built programs, as a user does.
graft_add_test(e2e
  SOURCES process.cpp commands_test.cpp download_test.cpp families_test.cpp golden_test.cpp ranks_test.cpp
          resume_test.cpp step_test.cpp
  LIBRARIES graft::checkpoint graft::config external::gif httplib::httplib
  DEPENDS graft graft-fetch dcgan test_plugins)
set_target_properties(e2e_tests PROPERTIES UNITY_BUILD ON)
target_compile_definitions(e2e_tests PRIVATE NM="${CMAKE_NM}" READELF="${CMAKE_READELF}")
