#include "runs.h"

#include <fstream>
#include <ranges>

#include "base/log.h"
#include "checkpoint/run_comparison.h"
#include "command.h"
#include "status.h"
#include "text_table.h"

namespace graft::core {
namespace {

/// Other tools write a run.json too.
bool is_graft_run(const RunFolder& run) {
  return run.holds_run() && (read_json_object(run.record()).contains("graft") || fs::exists(run.config()) ||
                             !run.checkpoints().steps().empty());
}

void collect_runs(const fs::path& folder, int levels, std::vector<RunFolder>& runs) {
  try {
    if (is_graft_run({folder})) {
      runs.push_back({folder});
    } else if (levels > 0) {
      for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
        std::error_code ignored;
        if (entry.is_directory(ignored) && !entry.path().filename().string().starts_with('.'))
          collect_runs(entry, entry.is_symlink(ignored) ? 0 : levels - 1, runs);
      }
    }
  } catch (const std::exception& error) {
    log::warn("passing over ", folder, ": ", error.what());
  }
}

/// That of the newest checkpoint whose state can be read.
Ranking latest_ranking(const RunFolder& run) {
  const CheckpointStore store = run.checkpoints();
  for (const std::vector<int64_t> steps = store.steps(); const int64_t step : steps | std::views::reverse) {
    try {
      return Checkpoint(store.path_of(step)).state().ranking;
    } catch (const InputError& error) {
      log::debug(error.what());
    }
  }
  return {};
}

/// As in a ranking, step 0 does not count.
std::optional<RankedStep> best_logged(const RunFolder& run, const Ranking& by) {
  std::optional<RankedStep> best;
  if (!fs::is_regular_file(run.metrics())) return best;
  std::ifstream in(run.metrics());
  for (std::string text; std::getline(in, text);) {
    if (text.find(by.metric) == std::string::npos) continue;
    Json entry = parse_json(text);
    if (!entry.is_object() || !entry[by.metric].is_number() || !entry["step"].is_number_integer()) continue;
    const RankedStep logged{entry["step"].get<int64_t>(), entry[by.metric].get<double>()};
    if (logged.step > 0 &&
        (!best || (by.higher_is_better ? logged.value > best->value : logged.value < best->value)))
      best = logged;
  }
  return best;
}

Json best_score(const RunFolder& run) {
  Ranking ranking = latest_ranking(run);
  if (ranking.metric.empty()) ranking = {.metric = "val/loss"};
  if (ranking.former_best) return nullptr;  // The scores so far no longer count.
  const std::optional<RankedStep> best =
      ranking.steps.empty() ? best_logged(run, ranking) : ranking.steps.front();
  return best ? Json{{"metric", ranking.metric}, {"value", best->value}, {"step", best->step}} : Json();
}

/// Without what tells two equal changes apart.
Json comparable_config(const RunFolder& run) {
  Json config = read_run_config(run);
  if (!config.contains("changes")) return config;
  for (Json& change : config["changes"]) change = {{"step", change.at("step")}, {"set", change.at("set")}};
  return config;
}

/// What `graft runs --json` prints.
Json describe_runs(const fs::path& folder) {
  if (!fs::is_directory(folder)) throw InputError(folder, " is not a folder; name one that holds runs");
  Json rows = Json::array();
  std::vector<Json> configs;
  std::vector<size_t> compared;
  for (const RunFolder& run : find_runs(folder)) {
    Json row = {{"run", normal_path(run.path).string()},
                {"name", (run.path == folder ? folder : run.path.lexically_relative(folder)).string()},
                {"state", "damaged"},
                {"reason", nullptr},
                {"step", nullptr},
                {"total_steps", nullptr},
                {"metrics", Json::object()},
                {"best", nullptr},
                {"config", Json::object()}};
    try {
      const Json status = read_status(run);
      for (const char* key : {"state", "reason", "step", "total_steps", "metrics"})
        row[key] = status.value(key, row[key]);
      row["best"] = best_score(run);
      configs.push_back(comparable_config(run));
      compared.push_back(rows.size());
    } catch (const std::exception& error) {
      log::warn(run.path, " is damaged: ", error.what());
      row.update({{"state", "damaged"}, {"reason", error.what()}});
    }
    rows.push_back(std::move(row));
  }
  for (const Json keys = differing_keys(configs); const auto& [key, values] : keys.items()) {
    for (size_t i = 0; i < compared.size(); ++i) append_member(rows[compared[i]]["config"], key, values[i]);
  }
  return rows;
}

std::string value_cell(const Json& value) {
  if (value.is_null()) return "-";
  return value.is_string() ? value.get<std::string>() : str(value);
}

/// First come the keys that all runs have. The others mostly follow from those, as a plugin's options do.
std::vector<std::string> keys_by_interest(const Json& rows) {
  std::vector<std::string> keys;
  std::set<std::string> lacking;
  for (const Json& row : rows) {
    if (keys.empty()) keys = keys_of(row["config"]);
    for (const auto& [key, value] : row["config"].items()) {
      if (value.is_null()) lacking.insert(key);
    }
  }
  std::ranges::stable_partition(keys, [&](const std::string& key) { return !lacking.contains(key); });
  return keys;
}

}  // namespace

std::vector<RunFolder> find_runs(const fs::path& folder) {
  std::vector<RunFolder> runs;
  collect_runs(folder, 3, runs);
  std::ranges::sort(runs, {}, &RunFolder::path);
  return runs;
}

std::string runs_table(const fs::path& folder) {
  constexpr size_t most_keys = 8;
  constexpr size_t widest_value = 40;
  const Json rows = describe_runs(folder);
  if (rows.empty()) return line("there are no runs in ", folder);
  const std::vector<std::string> keys = keys_by_interest(rows);
  const std::span shown = std::span(keys).first(std::min(keys.size(), most_keys));

  std::vector<std::vector<std::string>> table{{"run", "state", "step", "best"}};
  table[0].insert(table[0].end(), shown.begin(), shown.end());
  for (const Json& row : rows) {
    const Json& best = row["best"];
    std::vector<std::string>& cells = table.emplace_back(std::vector{
        value_cell(row["name"]), value_cell(row["state"]),
        value_cell(row["step"]) + (row["total_steps"].is_null() ? "" : str('/', row["total_steps"])),
        best.is_null() ? "-"
                       : str(value_cell(best["metric"]), ' ', rounded(best["value"]), " at ", best["step"])});
    for (const std::string& key : shown)
      cells.push_back(abridged(printable(value_cell(row["config"].value(key, Json()))), widest_value));
  }
  if (keys.size() == shown.size()) return text_table(table);
  return text_table(table) + line("They also differ in ", join_some({keys.begin() + most_keys, keys.end()}),
                                  "; `graft runs --json` has all keys.");
}

void define_runs(Command& command) {
  auto& folder = command.make<fs::path>() = "runs";
  auto& json = command.make<bool>();
  command.optional("DIR", folder, "A folder with runs below it; by default runs");
  command.flag("--json", json, "Print a JSON list, with an object for each run");
  command.action([&] {
    print(json ? to_text(describe_runs(folder)) + '\n' : runs_table(folder));
    return 0;
  });
}

}  // namespace graft::core
