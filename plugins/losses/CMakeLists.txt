graft_add_plugin(losses SOURCES adversarial.cpp classification.cpp distances.cpp ssim.cpp stft.cpp value.cpp)
