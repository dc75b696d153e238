graft_add_plugin(losses SOURCES adversarial.cpp class_weights.cpp classification.cpp dice.cpp distances.cpp
                 ssim.cpp stft.cpp value.cpp)
set_target_properties(losses PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
