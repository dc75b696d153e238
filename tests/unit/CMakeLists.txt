find_package(LibArchive REQUIRED)

graft_add_test(unit
  SOURCES checkpoint_test.cpp config_test.cpp config_text_test.cpp data_test.cpp sources_test.cpp optim_test.cpp ranks_test.cpp
  LIBRARIES graft::checkpoint graft::data graft::distributed graft::optim LibArchive::LibArchive)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ON)

graft_add_test(launch SOURCES launchers_test.cpp rendezvous_test.cpp resources_test.cpp LIBRARIES graft::distributed)
set_target_properties(launch_tests PROPERTIES UNITY_BUILD ON)

# On its own, so that scripts/gpu-check can build it against another LibTorch.
graft_add_test(group SOURCES group_test.cpp LIBRARIES graft::distributed)
