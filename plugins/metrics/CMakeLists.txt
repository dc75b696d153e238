graft_add_plugin(metrics ABI_MINOR 1 SOURCES confusion.cpp count_table.cpp distances.cpp features.cpp ssim.cpp)
set_target_properties(metrics PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
