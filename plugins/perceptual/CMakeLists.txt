graft_add_plugin(perceptual SOURCES losses.cpp networks.cpp pretrained.cpp)
set_target_properties(perceptual PROPERTIES UNITY_BUILD ON)
