graft_add_plugin(transforms ABI_MINOR 1 SOURCES affine.cpp blur.cpp color.cpp color_jitter.cpp crop.cpp erasing.cpp
                 mixing.cpp policies.cpp spec_augment.cpp warp.cpp waveform.cpp)
set_target_properties(transforms PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# Without contraction, every processor rounds alike.
target_compile_options(transforms PRIVATE -ffp-contract=off -fno-trapping-math)
# -O3 vectorises the loops over pixels. A file with options of its own is compiled on its own.
set_source_files_properties(blur.cpp color.cpp warp.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
