graft_add_plugin(vqgan ABI_MINOR 1
  SOURCES adaptive.cpp discriminators.cpp metrics.cpp quantizers.cpp samples.cpp scores.cpp
          simple_cnn.cpp titok_net.cpp tokenizer.cpp vqgan.cpp vqgan_net.cpp)
set_target_properties(vqgan PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
