# Plugins for the tests alone. They stay out of the host's own plugin folder.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/plugins/good")
graft_add_plugin(plain_c SOURCES plain_c.c)
graft_add_plugin(testbed SOURCES testbed.cpp)
graft_add_plugin(broken SOURCES broken.cpp)
graft_add_plugin(witness SOURCES ../released/1.0/witness.c)
target_include_directories(witness BEFORE PRIVATE ../released/1.0)
graft_add_plugin(slots SOURCES slots.cpp)
graft_add_plugin(pictures SOURCES pictures.cpp)
graft_add_plugin(rates SOURCES rates.cpp)
graft_add_plugin(unruly ABI_MINOR 1 SOURCES unruly.cpp)
graft_add_plugin(extensions SOURCES extensions.cpp ABI_MINOR 1)
graft_add_plugin(known SOURCES known.cpp)
graft_add_plugin(scripted SOURCES scripted.cpp)
graft_add_plugin(mirror ABI_MINOR 1 SOURCES mirror.cpp)
graft_add_plugin(predictors ABI_MINOR 1 SOURCES predictors.cpp)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/plugins/bad")
graft_add_plugin(future SOURCES unloadable.c)
target_compile_definitions(future PRIVATE "MANIFEST=\"abi=1.99\\0provides=model:future\"")
graft_add_plugin(native SOURCES unloadable.c)
target_compile_definitions(native PRIVATE "MANIFEST=\"abi=1.0\\0libtorch=1.13.1\\0provides=model:native\"")
graft_add_plugin(roomy SOURCES unloadable.c) # The tests write records of their own over these dots.
string(REPEAT . 75 dots)
target_compile_definitions(roomy PRIVATE "MANIFEST=\"room=${dots}\"")
graft_add_plugin(ordinary SOURCES unloadable.c)
graft_add_plugin(hollow SOURCES hollow.c)
add_library(chatty MODULE hollow.c) # Without graft_add_plugin(), it exports all that it has.
target_link_libraries(chatty PRIVATE graft::sdk)
set_target_properties(chatty PROPERTIES PREFIX "")
graft_add_plugin(late SOURCES late.c) # The tests compile it themselves; this is for the warnings.

set(plugins extensions plain_c known mirror pictures predictors rates unruly testbed broken witness scripted slots future native roomy ordinary late hollow chatty)
set_target_properties(${plugins} PROPERTIES EXCLUDE_FROM_ALL ON)
add_custom_target(test_plugins)
add_dependencies(test_plugins ${plugins} losses)

# The tests build the templates as a user does. Here they only get compile commands, for clang-tidy.
file(GLOB templates "${PROJECT_SOURCE_DIR}/sdk/templates/*.c" "${PROJECT_SOURCE_DIR}/sdk/templates/*.cpp")
add_library(template_sources OBJECT EXCLUDE_FROM_ALL ${templates})
target_link_libraries(template_sources PRIVATE graft::sdk graft::torch)
target_compile_definitions(template_sources PRIVATE GRAFT_TARGET_ABI_MINOR=1)
