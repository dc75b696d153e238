graft_add_plugin(csv ABI_MINOR 1 SOURCES csv.cpp)
