graft_add_plugin(dcgan ABI_MINOR 2 SOURCES dcgan.cpp networks.cpp)
set_target_properties(dcgan PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
