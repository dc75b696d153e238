// What the subcommands of `graft` do. This header keeps LibTorch out of apps/.
#pragma once

#include "train/origin.h"

namespace graft::core {

struct TrainRequest : Request {
  fs::path run_dir;
  std::string resume;  ///< "", "auto", "latest", "best" or a path.
  bool archive = false;
  bool profile = false;
  std::string nproc;  ///< "", "auto" or a count.
  std::vector<std::string> command_line;
};

/// Returns the exit status.
int train(const TrainRequest& request);

/// For the commands that use a trained model.
struct TrainedRequest : Request {
  fs::path weights;
  bool plain = false;  ///< Not the EMA weights.
};

/// Prints each file that it writes, and the text of those that hold text.
void write_samples(const TrainedRequest& request, const fs::path& folder);

/// The validation metrics, after "step".
Json evaluate(const TrainedRequest& request);

/// Writes one network, by default the first, as safetensors or for torch.load, by the file's extension.
void export_network(const TrainedRequest& request, std::string network, const fs::path& out);

struct AverageRequest : Request {
  std::vector<int64_t> steps;
  int64_t last = 0;
  int64_t best = 0;
};

void average_run(const AverageRequest& request, const fs::path& out);

void probe(const Request& request, const fs::path& weights, const fs::path& batch, const fs::path& out);

/// What graft reads from an image, a clip or a weights file. Null if it is none of them, but YAML.
Json inspect_file(const fs::path& path);

/// Reads all of a config's data. `picture` gets one augmented training batch.
Json inspect_config(const Request& request, const fs::path& picture);

/// The files on the plugin path. It runs none of their code.
Json list_plugins(const std::vector<fs::path>& plugin_path);

/// The options, and for a model the networks, stages and slots, of the components that `request.from` names.
Json describe_plugin(const Request& request);

}  // namespace graft::core
