graft_add_plugin(schedules ABI_MINOR 1 SOURCES schedules.cpp)
