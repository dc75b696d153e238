graft_add_library(data UNITY HOT
  SOURCES audio_pipeline.cpp catalog.cpp dataset.cpp file_list.cpp image_pipeline.cpp input_files.cpp loader.cpp
          order.cpp prefetcher.cpp source.cpp sources/cifar10.cpp sources/folder.cpp sources/idx.cpp
          sources/synthetic.cpp sources/tar.cpp sources/tensors.cpp
  PUBLIC graft::plugin)
