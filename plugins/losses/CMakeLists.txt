graft_add_plugin(losses SOURCES adversarial.cpp supervised.cpp)
