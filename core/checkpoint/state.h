// A checkpoint's state.json; docs/checkpoints.md describes it for users. Checkpoints of earlier releases must
// still open, so a new member is `optional`.
#pragma once

#include <set>

#include "base/json_fields.h"
#include "base/means.h"

namespace graft::core {

inline constexpr int checkpoint_format = 1;

struct PluginRecord {
  std::string kind;
  std::string name;
  std::string version;
  std::string path;
  std::string hash;

  static void fields(auto& self, const auto& field) {
    field.required("kind", self.kind);
    field.required("name", self.name);
    field.required("version", self.version);
    field.required("path", self.path);
    field.required("hash", self.hash);
  }
};

/// A model that a plugin has opened with `model_open`.
struct FrozenModelRecord {
  std::string path;
  int64_t step = 0;
  std::string hash;  ///< Of its weights.
  std::vector<PluginRecord> plugins;
  Json config;  ///< Its `seed`, `model` and `sample`.
  Json data;
  std::vector<FrozenModelRecord> opened;  ///< The frozen models that this one has opened.

  static void fields(auto& self, const auto& field) {
    field.required("path", self.path);
    field.required("step", self.step);
    field.required("hash", self.hash);
    field.required("plugins", self.plugins);
    field.required("config", self.config);
    field.required("data", self.data);
    field.required("opened", self.opened);
  }
};

/// The commands that started and resumed a run. run.json has a copy.
struct LaunchRecord {
  std::string config;               ///< The file that started the run; "" if it is not known.
  std::string run;                  ///< Where the run was then.
  Json overrides = Json::object();  ///< Those of the first command.
  Json values;  ///< Of the config file when a command last named it; null if they are not known.
  std::set<std::string> folders;     ///< Where its relative paths started.
  Json overridden = Json::object();  ///< All overrides so far; null if they are not known.
  std::string latest_config;         ///< Of the latest command.
  Json latest_overrides = Json::object();
  std::optional<int64_t> cores;  ///< That the latest command could use.

  static void fields(auto& self, const auto& field) {
    field.required("config", self.config);
    field.required("run", self.run);
    field.required("overrides", self.overrides);
    field.required("values", self.values);
    field.required("folders", self.folders);
    field.required("overridden", self.overridden);
    field.required("latest_config", self.latest_config);
    field.required("latest_overrides", self.latest_overrides);
    field.optional("cores", self.cores);
  }
};

struct RankedStep {
  int64_t step = 0;
  double value = 0;

  static void fields(auto& self, const auto& field) {
    field.required("step", self.step);
    field.required("value", self.value);
  }
};

/// What train.early_stop has counted.
struct EarlyStopState {
  std::string metric;
  std::optional<RankedStep> best;  ///< The last score that was an improvement.
  int64_t waited = 0;              ///< Validations since.
  int64_t step = 0;                ///< Of the latest one.

  static void fields(auto& self, const auto& field) {
    field.required("metric", self.metric);
    field.optional("best", self.best);
    field.required("waited", self.waited);
    field.required("step", self.step);
  }
};

/// The best steps by a validation metric, and the others that are never removed.
struct Ranking {
  std::string metric;
  bool higher_is_better = false;
  std::vector<RankedStep> steps;            ///< The best first.
  std::optional<std::set<int64_t>> pinned;  ///< 1.0.0 did not record them.
  std::optional<int64_t> former_best;       ///< `best` until a reset ranking has an entry.
  std::optional<EarlyStopState> early_stop;

  static void fields(auto& self, const auto& field) {
    field.required("metric", self.metric);
    field.required("higher_is_better", self.higher_is_better);
    field.required("steps", self.steps);
    field.optional("pinned", self.pinned);
    field.optional("former_best", self.former_best);
    field.optional("early_stop", self.early_stop);
  }
};

/// Where the next training batch begins.
struct SavedPosition {
  int64_t epoch = 0;
  int64_t offset = 0;

  static void fields(auto& self, const auto& field) {
    field.required("epoch", self.epoch);
    field.required("offset", self.offset);
  }
};

/// Training metrics that are not logged yet.
struct SavedMeans {
  Means line;
  Means epoch;
  int64_t epochs_logged = 0;

  static void fields(auto& self, const auto& field) {
    field.required("line", self.line);
    field.required("epoch", self.epoch);
    field.required("epochs_logged", self.epochs_logged);
  }
};

struct SavedLossScale {
  double scale = 1;
  int64_t good_updates = 0;

  static void fields(auto& self, const auto& field) {
    field.required("scale", self.scale);
    field.required("good_updates", self.good_updates);
  }
};

struct SavedStage {
  int64_t skipped = 0;
  std::optional<SavedLossScale> loss_scale;  ///< For fp16.

  static void fields(auto& self, const auto& field) {
    field.required("skipped", self.skipped);
    field.optional("loss_scale", self.loss_scale);
  }
};

struct FileChecksum {
  uint64_t bytes = 0;
  std::string xxh128;

  static void fields(auto& self, const auto& field) {
    field.required("bytes", self.bytes);
    field.required("xxh128", self.xxh128);
  }
};

struct CheckpointState {
  int format = checkpoint_format;
  int64_t step = 0;
  std::string graft;  ///< The release that wrote it.
  SavedPosition position;
  int world_size = 1;
  int64_t threads = 1;
  bool reported = false;  ///< Whether this step's validation, samples and log line were done.
  Values validation;      ///< Of this step, if it had one.
  std::set<std::string> higher_is_better;
  Ranking ranking;
  std::optional<std::string> val_data;  ///< A hash of the validation data.
  SavedMeans means;
  std::map<std::string, SavedStage> stages;
  std::map<std::string, int64_t> ema_updates;  ///< By network.
  std::vector<PluginRecord> plugins;
  std::vector<std::string> plugin_path;
  std::optional<LaunchRecord> launch;
  Json config = Json::object();  ///< Resolved, with the list of changes.
  Json data = Json::object();    ///< The description of the training data.
  Json in_effect;                ///< The config after the changes so far; null if it has none.
  std::vector<FrozenModelRecord> opened;
  std::map<std::string, FileChecksum> files;  ///< Filled in when it is written.

  static void fields(auto& self, const auto& field) {
    field.required("format", self.format);
    field.required("step", self.step);
    field.required("graft", self.graft);
    field.required("position", self.position);
    field.required("world_size", self.world_size);
    field.required("threads", self.threads);
    field.required("reported", self.reported);
    field.required("validation", self.validation);
    field.required("higher_is_better", self.higher_is_better);
    field.required("ranking", self.ranking);
    field.optional("val_data", self.val_data);
    field.required("means", self.means);
    field.required("stages", self.stages);
    field.required("ema_updates", self.ema_updates);
    field.required("plugins", self.plugins);
    field.required("plugin_path", self.plugin_path);
    field.optional("launch", self.launch);
    field.required("config", self.config);
    field.required("data", self.data);
    field.optional("in_effect", self.in_effect);
    field.optional("opened", self.opened);
    field.required("files", self.files);
  }
};

}  // namespace graft::core
