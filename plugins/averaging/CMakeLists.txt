graft_add_plugin(averaging ABI_MINOR 1 SOURCES averaging.cpp hub_export.cpp network.cpp)
set_target_properties(averaging PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(averaging PRIVATE nlohmann_json::nlohmann_json)
