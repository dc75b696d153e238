graft_add_plugin(dcgan SOURCES dcgan.cpp networks.cpp)
