graft_add_plugin(mae SOURCES mae.cpp network.cpp)
