graft_add_library(checkpoint UNITY
  SOURCES checkpoint.cpp requests.cpp run_folder.cpp store.cpp
  PUBLIC graft::io)
