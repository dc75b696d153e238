add_executable(graft-generate-operators generate_operators.cpp)
target_link_libraries(graft-generate-operators PRIVATE graft::torch)

add_custom_target(generate_operators
  COMMAND graft-generate-operators sdk/operators.txt sdk/include/graft/generated
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
