graft_add_library(optim UNITY
  SOURCES ema.cpp loss_scale.cpp optimizer.cpp schedule.cpp settings.cpp
  PUBLIC graft::plugin)
