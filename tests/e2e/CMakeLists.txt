find_package(httplib REQUIRED)
graft_find_library(gif gif_lib.h)

# These run the built programs, as a user does.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
graft_add_test(e2e
  SOURCES ${sources}
  LIBRARIES graft::checkpoint graft::config external::gif httplib::httplib
  DEPENDS graft graft-fetch graft_plugins test_plugins examples released_examples)
set_target_properties(e2e_tests PROPERTIES UNITY_BUILD ON)
target_compile_definitions(e2e_tests PRIVATE CMAKE="${CMAKE_COMMAND}" C_COMPILER="${CMAKE_C_COMPILER}"
  CXX_COMPILER="${CMAKE_CXX_COMPILER}" NM="${CMAKE_NM}" READELF="${CMAKE_READELF}")
