graft_add_plugin(stand_in SOURCES stand_in.cpp)
