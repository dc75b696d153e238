// A run of graft as a run of MLflow: its config as parameters, its metrics, its samples and how it ended.
#include <graft/graft.hpp>

#include <chrono>
#include <fstream>
#include <iomanip>
#include <set>

#include "server.h"

namespace mlflow {
namespace {

namespace fs = std::filesystem;

// The server's limits.
constexpr size_t most_metrics = 1000;
constexpr size_t most_parameters = 100;
constexpr size_t longest_key = 250;
constexpr size_t longest_value = 5000;

int64_t now_in_milliseconds() {
  return std::chrono::duration_cast<std::chrono::milliseconds>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

/// MLflow refuses a whole batch for one name with other characters, so each of those becomes its code: "_2c".
std::string key_for(const std::string& name) {
  std::ostringstream key;
  key << std::hex << std::setfill('0');
  for (char before = '/'; const char letter : name) {
    const bool starts_part = std::exchange(before, letter) == '/';
    const bool is_plain = std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
                          std::string_view(starts_part ? "_- " : "_- ./").find(letter) != std::string::npos;
    if (is_plain) {
      key << letter;
    } else {
      key << '_' << std::setw(2) << (letter & 0xff);
    }
  }
  std::string text = key.str().substr(0, longest_key - 1);
  return text.empty() || text.back() == '/' ? text + '_' : text;
}

/// A metric's value in an answer, which has text for one that is not finite.
double value_of(const Json& metric) {
  const Json value = metric.value("value", Json(0));
  return value.is_number() ? value.get<double>() : NAN;
}

std::map<std::string, std::string> by_key(const Json& data, const char* kind) {
  std::map<std::string, std::string> values;
  for (const Json& entry : data.value(kind, Json::array()))
    values[entry.at("key")] = entry.value("value", "");
  return values;
}

class Mlflow {
 public:
  explicit Mlflow(const graft::Options& options) {
    const bool has_usual = !environment("MLFLOW_TRACKING_URI").empty();
    const std::string uri =
        options.text("uri", has_usual ? std::optional<std::string>("") : graft::Options::required,
                     "The tracking server's address, unless MLFLOW_TRACKING_URI has it.");
    const std::string usual = environment("MLFLOW_EXPERIMENT_NAME");
    experiment_ = options.text("experiment", usual.empty() ? "graft" : usual,
                               "The experiment, which is created if need be.");
    run_name_ = options.text("run_name", "", "By default the name of the run folder.");
    uploads_ = options.flag("artefacts", true, "Also upload the samples and the validations' files.");
    if (has_usual || !uri.empty()) server_ = std::make_unique<Server>(uri);
  }

  int64_t start(const graft::MapView& run) {
    if (!server_) throw graft::InputError("uri is empty, and MLFLOW_TRACKING_URI is not set.");
    folder_ = run.text("folder");
    Json found = earlier_run();
    if (found.is_null()) found = new_run();
    Json update = {{"run_id", id_}, {"status", "RUNNING"}};
    if (!run_name_.empty()) update["run_name"] = run_name_;
    server_->post("runs/update", update);
    const Json data = found.value("data", Json::object());
    log_config(run.section("config"), data);
    find_store(found["info"].value("artifact_uri", ""));
    graft::info("mlflow   ", server_->address(), ", experiment ", experiment_, ", run ", id_);

    int64_t last_step = 0;
    for (const Json& latest : data.value("metrics", Json::array())) {
      const int64_t step = latest.value("step", int64_t{0});
      logged_[latest.at("key")] = {.from = step, .values = {{step, value_of(latest)}}};
      last_step = std::max(last_step, step);
    }
    return last_step - 1;  // It may have only a part of the last one.
  }

  void metrics(int64_t step, double time, const graft::MapView& values) {
    const std::vector<std::string> names = values.keys();
    if (waiting_.size() + names.size() > most_metrics) flush();
    std::vector<Json> line;
    for (const std::string& name : names) {
      const std::string key = key_for(name);
      const double value = values.real(name);
      if (is_logged(key, step, value)) continue;
      line.push_back({{"key", key},
                      {"value", std::isnan(value) ? Json("NaN") : Json(value)},
                      {"timestamp", std::llround(1000 * time)},
                      {"step", step}});
    }
    waiting_.insert(waiting_.end(), line.begin(), line.end());
  }

  void flush() { send_in_batches("metrics", waiting_, most_metrics); }

  void artefact(int64_t /*step*/, uint32_t /*kind*/, const std::string& path) {
    if (uploads_) server_->upload(store_ + '/' + path, folder_ / path);
  }

  void finish(std::string_view state) {
    const char* unfinished = state == "failed" ? "FAILED" : "KILLED";
    server_->post("runs/update", {{"run_id", id_},
                                  {"status", state == "finished" ? "FINISHED" : unfinished},
                                  {"end_time", now_in_milliseconds()}});
  }

 private:
  /// What the server had of one metric at the start, from some step on.
  struct Logged {
    int64_t from = 0;
    std::map<int64_t, double> values;
  };

  /// The server can neither replace nor remove a value. So when a resume does a step again, only a result
  /// that differs is added to the one before.
  bool is_logged(const std::string& key, int64_t step, double value) {
    const auto logged = logged_.find(key);
    if (logged == logged_.end()) return false;
    if (step < logged->second.from) logged->second = history(key, step);
    const auto before = logged->second.values.find(step);
    return before != logged->second.values.end() && (key.starts_with("perf/") || before->second == value ||
                                                     (std::isnan(before->second) && std::isnan(value)));
  }

  Logged history(const std::string& key, int64_t from) {
    Logged logged{.from = from, .values = {}};
    std::map<std::string, std::string> query{{"run_id", id_}, {"metric_key", key}, {"max_results", "25000"}};
    for (Json page; (page = server_->get("metrics/get-history", query)).is_object();) {
      for (const Json& metric : page.value("metrics", Json::array())) {  // The oldest comes first.
        if (const int64_t step = metric.value("step", int64_t{0}); step >= from)
          logged.values[step] = value_of(metric);
      }
      query["page_token"] = page.value("next_page_token", "");
      if (query["page_token"].empty()) break;
    }
    return logged;
  }

  /// It has a line for each run that was created for this folder.
  static fs::path record(const fs::path& folder) { return folder / "mlflow.jsonl"; }

  /// A folder that was moved keeps its run, and a copy gets its own.
  bool is_copy_of(const Json& other) const {
    std::error_code unknown;
    return other.is_string() && fs::exists(record(other.get<std::string>()), unknown) &&
           !fs::equivalent(other.get<std::string>(), folder_, unknown);
  }

  /// Null unless the server still has it.
  Json earlier_run() {
    std::ifstream lines(record(folder_));
    Json last;
    for (std::string text; std::getline(lines, text);) {
      Json line = Json::parse(text, nullptr, /*allow_exceptions=*/false);
      if (!line.contains("run_id") || !line["run_id"].is_string()) {
        if (text.find_first_not_of(" \t\r") != std::string::npos)
          graft::warn("mlflow.jsonl has a line that names no run, which is passed over.");
      } else if (line["server"] == server_->address() && line["experiment"] == experiment_) {
        last = std::move(line);
      }
    }
    if (id_.empty() && !last.is_null() && !is_copy_of(last["folder"])) id_ = last["run_id"];
    const Json found = id_.empty() ? Json() : server_->get("runs/get", {{"run_id", id_}});
    if (found.is_null() || found.at("run").at("info").value("lifecycle_stage", "") == "deleted") return {};
    if (last["folder"] != folder_.string()) note_run();
    return found["run"];
  }

  void note_run() const {
    const Json line = {{"server", server_->address()},
                       {"experiment", experiment_},
                       {"run_id", id_},
                       {"folder", folder_.string()}};
    const bool is_open_ended = std::ifstream(record(folder_)).seekg(-1, std::ios::end).get() > '\n';
    std::ofstream out(record(folder_), std::ios::app);
    out << (is_open_ended ? "\n" : "") << line.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
    if (!out.flush()) throw graft::Error("cannot write " + record(folder_).string());
  }

  Json experiment_id() {
    const auto find = [&] {
      return server_->get("experiments/get-by-name", {{"experiment_name", experiment_}});
    };
    Json found = find();
    if (!found.is_null()) return found.at("experiment").at("experiment_id");
    try {
      return server_->post("experiments/create", {{"name", experiment_}}).at("experiment_id");
    } catch (const graft::InputError&) {
      found = find();  // Another job may just have created it.
      if (found.is_null()) throw;
      return found.at("experiment").at("experiment_id");
    }
  }

  Json new_run() {
    const Json request = {{"experiment_id", experiment_id()},
                          {"run_name", run_name_.empty() ? folder_.filename().string() : run_name_},
                          {"start_time", now_in_milliseconds()},
                          {"tags", {{{"key", "mlflow.source.name"}, {"value", folder_.string()}}}}};
    Json run = server_->post("runs/create", request).at("run");
    id_ = run.at("info").at("run_id");
    note_run();
    return run;
  }

  /// A parameter cannot change, so a later value becomes the tag `changed.<key>`.
  void log_config(const graft::MapView& config, const Json& data) {
    const auto before = by_key(data, "params");
    const auto tags_before = by_key(data, "tags");
    std::vector<Json> parameters;
    std::vector<Json> tags;
    for (const std::string& name : config.keys()) {
      const std::string value = config.text(name).substr(0, longest_value);
      const auto known = before.find(key_for(name));
      if (known == before.end()) {
        parameters.push_back({{"key", key_for(name)}, {"value", value}});
      } else if (known->second != value || tags_before.contains(key_for("changed." + name))) {
        tags.push_back({{"key", key_for("changed." + name)}, {"value", value}});
      }
    }
    send_in_batches("params", parameters, most_parameters);
    send_in_batches("tags", tags, most_parameters);
  }

  void find_store(const std::string& uri) {
    constexpr std::string_view own = "mlflow-artifacts:/";
    if (uri.starts_with(own) && !uri.substr(own.size()).starts_with('/')) {
      store_ = uri.substr(own.size());
    } else if (std::exchange(uploads_, false)) {
      graft::info("mlflow gets no samples, because its server does not serve the experiment's artefacts.");
    }
  }

  /// Takes out of `entries` what has been sent, or refused for good. A refusal holds up nothing else.
  void send_in_batches(const char* kind, std::vector<Json>& entries, size_t most) {
    while (!entries.empty()) {
      const auto end = entries.begin() + static_cast<ptrdiff_t>(std::min(most, entries.size()));
      try {
        server_->post("runs/log-batch", {{"run_id", id_}, {kind, std::vector(entries.begin(), end)}});
      } catch (const graft::InputError& refusal) {
        if (refused_.insert(kind).second) graft::warn("mlflow lacks some ", kind, ": ", refusal.what());
      }
      entries.erase(entries.begin(), end);
    }
  }

  std::unique_ptr<Server> server_;
  std::string experiment_;
  std::string run_name_;
  bool uploads_ = false;

  fs::path folder_;
  std::string id_;
  std::string store_;
  std::map<std::string, Logged> logged_;
  std::vector<Json> waiting_;
  std::set<std::string> refused_;
};

}  // namespace

GRAFT_REPORTER(mlflow, Mlflow, "Logs the config, the metrics and the samples to an MLflow tracking server.");

}  // namespace mlflow
