graft_add_library(train UNITY
  SOURCES allocator.cpp average.cpp buffers.cpp changes.cpp checkpoint_plan.cpp device.cpp experiment.cpp
          import.cpp inference.cpp inspect.cpp listing.cpp micro_batch.cpp opened.cpp origin.cpp probe.cpp
          profiler.cpp rehearsal.cpp reporter.cpp resume.cpp revision.cpp run_opening.cpp saver.cpp
          settings.cpp signals.cpp start.cpp steering.cpp stepper.cpp terms.cpp trained.cpp trainer.cpp
          update.cpp weights.cpp
          launch.cpp launch_record.cpp
  PUBLIC graft::checkpoint graft::data graft::distributed graft::optim graft::report)
set_target_properties(graft_train PROPERTIES UNITY_BUILD_BATCH_SIZE 10)
