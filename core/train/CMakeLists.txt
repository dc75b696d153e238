graft_add_library(train UNITY
  SOURCES allocator.cpp average.cpp batch_artefacts.cpp buffers.cpp changes.cpp checkpoint_plan.cpp
          class_rows.cpp device.cpp experiment.cpp import.cpp inference.cpp inspect.cpp launch.cpp
          launch_record.cpp listing.cpp micro_batch.cpp opened.cpp origin.cpp probe.cpp profiler.cpp
          rehearsal.cpp reporter.cpp resume.cpp revision.cpp run_opening.cpp saver.cpp settings.cpp
          signals.cpp start.cpp steering.cpp stepper.cpp terms.cpp trained.cpp trainer.cpp update.cpp
          weight_fit.cpp weights.cpp
  PUBLIC graft::checkpoint graft::data graft::distributed graft::optim graft::pretrained graft::report)
set_target_properties(graft_train PROPERTIES UNITY_BUILD_BATCH_SIZE 10)
