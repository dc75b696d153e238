// The sections of the config that belong to the loop.
#pragma once

#include "config/config.h"

namespace graft::core {

struct EarlyStopSettings {
  explicit EarlyStopSettings(const Section& section);

  bool is_on() const { return patience > 0; }

  std::string metric;
  int64_t patience;  ///< 0 if the config has no such section.
  double min_delta;
  std::string mode;
};

struct TrainSettings {
  explicit TrainSettings(const Section& section);

  Length steps;
  int64_t batch_size;
  int64_t micro_batch_size;  ///< 0 means all of a rank's share.
  std::string precision;
  double loss_scale;
  int64_t loss_scale_growth;
  int64_t max_skips;
  double max_time;  ///< In seconds; 0 means none.
  std::string device;
  int64_t threads;
  std::optional<bool> deterministic;
  std::string kernels;
  bool cudnn_benchmark;
  std::optional<bool> tf32;
  bool channels_last;
  std::string graph;
  bool recompute;
  bool sync_batch_norm;
  bool detect_anomaly;
  EarlyStopSettings early_stop;
};

struct CheckpointSettings {
  explicit CheckpointSettings(const Section& section);

  /// What checkpoints are ranked by.
  std::string metric() const { return best.empty() ? "val/loss" : best; }
  /// `model_says` is the direction that the model has reported for the metric.
  bool higher_is_better(bool model_says) const {
    return best_mode == "auto" ? model_says : best_mode == "max";
  }

  Length every;
  int64_t keep;
  std::vector<Length> keep_steps;
  std::string best;  ///< Under train.early_stop it is never empty.
  std::string best_mode;
};

struct AverageSettings {
  explicit AverageSettings(const Section& section);

  std::vector<Length> steps;
  int64_t last;
  int64_t best;
  int64_t norm_batches;
};

/// distributed.timeout, in seconds.
double read_timeout(const Section& root);

struct Settings {
  explicit Settings(const Section& root);

  uint64_t seed;
  TrainSettings train;
  CheckpointSettings checkpoint;
  AverageSettings average;
  Length eval_every;
  std::optional<int64_t> eval_batch_size;
  bool eval_samples;
  Length sample_every;
  int64_t sample_count;
  Length log_every;
  Length histograms_every;
  bool tensorboard;
  double reporter_timeout;  ///< In seconds.
  double timeout;           ///< In seconds.
  int64_t bucket_bytes;
  bool shard_optimizer;
};

}  // namespace graft::core
