graft_add_plugin(optimizers ABI_MINOR 1 SOURCES layerwise.cpp lion.cpp muon.cpp)
set_target_properties(optimizers PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
