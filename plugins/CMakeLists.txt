set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/graft/plugins")
add_subdirectory(dcgan)
add_subdirectory(losses)
