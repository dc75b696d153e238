add_subdirectory(graft)
add_subdirectory(fetch)
