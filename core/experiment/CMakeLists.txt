graft_add_library(experiment PUBLIC graft::checkpoint graft::data graft::distributed graft::optim graft::pretrained)
