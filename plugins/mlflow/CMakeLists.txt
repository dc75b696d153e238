graft_add_plugin(mlflow ABI_MINOR 1 SOURCES mlflow.cpp server.cpp)
set_target_properties(mlflow PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
find_package(CURL REQUIRED)
target_link_libraries(mlflow PRIVATE CURL::libcurl nlohmann_json::nlohmann_json)
