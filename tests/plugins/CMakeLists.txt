# Plugins for the tests alone. They stay out of the host's own plugin folder.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/plugins/good")
graft_add_plugin(plain_c SOURCES plain_c.c)
graft_add_plugin(testbed SOURCES testbed.cpp)
graft_add_plugin(guide SOURCES guide.cpp)
graft_add_plugin(slots SOURCES slots.cpp)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/plugins/bad")
graft_add_plugin(future SOURCES unloadable.c)
target_compile_definitions(future PRIVATE "MANIFEST=\"abi=1.99\\0provides=model:future\"")
graft_add_plugin(native SOURCES unloadable.c)
target_compile_definitions(native PRIVATE "MANIFEST=\"abi=1.0\\0libtorch=1.13.1\\0provides=model:native\"")
graft_add_plugin(ordinary SOURCES unloadable.c)
graft_add_plugin(late SOURCES late.c) # The tests compile it themselves; this is for the warnings.

set(plugins plain_c testbed guide slots future native ordinary late)
set_target_properties(${plugins} PROPERTIES EXCLUDE_FROM_ALL ON)
add_custom_target(test_plugins)
add_dependencies(test_plugins ${plugins} losses)
