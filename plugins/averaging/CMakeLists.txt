graft_add_plugin(averaging SOURCES averaging.cpp network.cpp)
