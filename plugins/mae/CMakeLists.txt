graft_add_plugin(mae ABI_MINOR 1 SOURCES mae.cpp network.cpp)
set_target_properties(mae PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(mae PRIVATE nlohmann_json::nlohmann_json)
