// A model that a program has opened. Each method is the function graft_session_<name> of <graft/embed.h>, and
// runs on the worker thread, in this session's turn.
#pragma once

#include "embed/fields.h"
#include "embed/results.h"
#include "eval/trained_model.h"
#include "train/stepped_run.h"

namespace graft::core {

class Session {
 public:
  Session(const fs::path& from, const graft_session_options& options, bool trains);

  void close();
  void predict(Fields fields, graft_results& results);
  void sample(IndexRange samples, Fields fields, graft_results& results);
  void step(Fields fields, graft_results* metrics);
  void set(const std::vector<std::string>& settings);
  void save();
  graft_status status();
  void describe_to(graft_results& results);

 private:
  void start_run(const ConfigArguments& config, const graft_session_options& options);
  Experiment& experiment();
  /// It is an InputError if the session does not train, or its run has failed.
  SteppedRun& run();
  int64_t steps_done();
  /// Runs `action` with the weights that inference uses.
  void infer(const std::string& differences, const std::function<void()>& action);

  bool no_ema_;
  std::unique_ptr<TrainedModel> trained_;  ///< Unless it trains.
  std::optional<SteppedRun> run_;
};

}  // namespace graft::core
