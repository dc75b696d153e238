# The source code that 1.0.0 handed to plugin authors, compiled against today's SDK. Being frozen, it is not linted.
file(GLOB templates 1.0/templates/*.c 1.0/templates/*.cpp)
add_library(released_templates OBJECT EXCLUDE_FROM_ALL ${templates})
target_link_libraries(released_templates PRIVATE graft::sdk graft::torch)
set_target_properties(released_templates PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
file(GLOB native 1.0/templates/*.torch.cpp)
set_source_files_properties(${native} PROPERTIES UNITY_GROUP native) # LibTorch's headers are then read once.

graft_build_examples(released_examples "${CMAKE_CURRENT_SOURCE_DIR}/1.0/examples" "${CMAKE_CURRENT_BINARY_DIR}/plugins")
add_dependencies(graft_tests released_templates)
