#include "train/launch/run_record.h"

#include "base/log.h"
#include "base/system.h"

namespace graft::core {

void write_run_record(const RunFolder& run, const Experiment& experiment,
                      const std::vector<std::string>& command_line, const LaunchRecord& launch,
                      const Json& changed_keys) {
  const Json before = read_json_object(run.record());
  const std::vector<fs::path>& plugin_path = experiment.setup.plugin_path;
  Json record = {{"graft", version()},
                 {"libtorch", libtorch_version()},
                 {"abi", str(GRAFT_ABI_MAJOR, '.', GRAFT_ABI_MINOR)},
                 {"plugins", experiment.plugin_records()},
                 {"plugin_path", std::vector<std::string>(plugin_path.begin(), plugin_path.end())},
                 {"device", experiment.hardware.device},
                 {"world_size", experiment.world_size},
                 {"threads", experiment.hardware.threads},
                 {"command", command_line},
                 {"launch", launch},
                 {"resumes", before.contains("resumes") ? before["resumes"] : Json::array()}};
  if (const std::optional<Checkpoint>& checkpoint = experiment.loaded.checkpoint) {
    record["resumes"].push_back({{"time", time_stamp()},
                                 {"step", checkpoint->step()},
                                 {"from", normal_path(checkpoint->folder()).string()},
                                 {"changes", changed_keys},
                                 {"plugins_before", checkpoint->state().plugins}});
  }
  // run.json marks a new folder as a run, so there it comes first. On a resume it comes last, because it says
  // that config.yaml holds this command's edits.
  const std::string config = to_yaml(experiment.saved_config());
  if (!before.is_null()) write_file(run.config(), config);
  write_file(run.record(), to_text(record, true) + '\n');
  if (before.is_null()) write_file(run.config(), config);
}

void update_recorded_plugins(const RunFolder& run, const Experiment& experiment) {
  try {
    Json record = read_json_object(run.record());
    const Json plugins = experiment.plugin_records();
    if (record.is_null() || record["plugins"] == plugins) return;
    record["plugins"] = plugins;
    write_file(run.record(), to_text(record, true) + '\n');
  } catch (const Error& error) {
    log::warn(error.what());
  }
}

}  // namespace graft::core
