graft_add_plugin(diffwave ABI_MINOR 2
  SOURCES conditioner.cpp diffusion.cpp diffwave.cpp layers.cpp prompt.cpp s4.cpp
          sampler.cpp sashimi.cpp spectrogram.cpp wavenet.cpp)
set_target_properties(diffwave PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
