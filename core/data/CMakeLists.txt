graft_add_library(data UNITY HOT
  SOURCES audio_pipeline.cpp catalog.cpp classes.cpp data_sets.cpp dataset.cpp file_changes.cpp file_list.cpp
          image_options.cpp image_pipeline.cpp input_files.cpp inventory.cpp loader.cpp order.cpp planes.cpp
          prefetcher.cpp source.cpp sources/cifar10.cpp sources/folder.cpp sources/idx.cpp
          sources/shard_index.cpp sources/split.cpp sources/synthetic.cpp sources/tar.cpp sources/tensors.cpp
  PUBLIC graft::plugin)
set_target_properties(graft_data PROPERTIES UNITY_BUILD_BATCH_SIZE 12)
# The only one that includes LibTorch.
set_source_files_properties(planes.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
