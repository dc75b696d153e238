graft_add_library(pretrained UNITY
  SOURCES description.cpp hub_folder.cpp state_dict.cpp
  PUBLIC graft::checkpoint graft::data)
