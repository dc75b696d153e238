add_library(graft_test_support STATIC EXCLUDE_FROM_ALL support.cpp)
target_include_directories(graft_test_support PUBLIC ..)
target_link_libraries(graft_test_support PUBLIC graft::io GTest::gtest GTest::gmock)
set_source_files_properties(support.cpp PROPERTIES
  COMPILE_DEFINITIONS "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
