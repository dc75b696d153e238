add_subdirectory(common)
add_subdirectory(graft)
add_subdirectory(fetch)
