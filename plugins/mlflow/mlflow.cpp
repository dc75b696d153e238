// A run of graft as a run of MLflow: its config as parameters, its metrics, its samples and how it ended.
#include <graft/graft.hpp>

#include <chrono>
#include <fstream>
#include <iomanip>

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
    id_ = found.at("info").at("run_id");
    server_->post("runs/update", {{"run_id", id_}, {"status", "RUNNING"}});
    const Json data = found.value("data", Json::object());
    log_config(run.section("config"), data.value("params", Json::array()));
    find_store(found["info"].value("artifact_uri", ""));
    graft::info("mlflow   ", server_->address(), ", experiment ", experiment_, ", run ", id_);

    int64_t known_step = -1;
    for (const Json& latest : data.value("metrics", Json::array()))
      known_step = std::max(known_step, latest.value("step", known_step));
    return known_step;
  }

  void metrics(int64_t step, double time, const graft::MapView& values) {
    const std::vector<std::string> names = values.keys();
    if (waiting_.size() + names.size() > most_metrics) flush();
    for (const std::string& name : names) {
      const double value = values.real(name);
      waiting_.push_back({{"key", key_for(name)},
                          {"value", std::isnan(value) ? Json("NaN") : Json(value)},
                          {"timestamp", std::llround(1000 * time)},
                          {"step", step}});
    }
  }

  void flush() { send_in_batches("metrics", waiting_, most_metrics); }

  void artefact(int64_t /*step*/, uint32_t /*kind*/, const std::string& path) {
    flush();
    if (uploads_) server_->upload(store_ + '/' + path, folder_ / path);
  }

  void finish(std::string_view state) {
    const char* unfinished = state == "failed" ? "FAILED" : "KILLED";
    server_->post("runs/update", {{"run_id", id_},
                                  {"status", state == "finished" ? "FINISHED" : unfinished},
                                  {"end_time", now_in_milliseconds()}});
  }

 private:
  /// It has a line for each run that was created for this folder.
  fs::path record() const { return folder_ / "mlflow.jsonl"; }

  /// Null unless the server still has it.
  Json earlier_run() {
    std::string id;
    std::ifstream lines(record());
    for (std::string text; std::getline(lines, text);) {
      const Json line = Json::parse(text, nullptr, /*allow_exceptions=*/false);
      if (line.is_object() && line.value("server", "") == server_->address() &&
          line.value("experiment", "") == experiment_)
        id = line.value("run_id", "");
    }
    const Json found = id.empty() ? Json() : server_->get("runs/get", "run_id", id);
    return found.is_null() || found.at("run").at("info").value("lifecycle_stage", "") == "deleted"
               ? Json()
               : found["run"];
  }

  Json experiment_id() {
    const auto find = [&] { return server_->get("experiments/get-by-name", "experiment_name", experiment_); };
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
    const Json line = {
        {"server", server_->address()}, {"experiment", experiment_}, {"run_id", run.at("info").at("run_id")}};
    std::ofstream(record(), std::ios::app)
        << line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
    return run;
  }

  /// A parameter cannot change, so a later value becomes the tag `changed.<key>`.
  void log_config(const graft::MapView& config, const Json& logged) {
    std::map<std::string, std::string> before;
    for (const Json& parameter : logged) before[parameter.at("key")] = parameter.value("value", "");
    std::vector<Json> parameters;
    std::vector<Json> tags;
    for (const std::string& name : config.keys()) {
      const std::string value = config.text(name).substr(0, longest_value);
      const auto known = before.find(key_for(name));
      if (known == before.end()) {
        parameters.push_back({{"key", key_for(name)}, {"value", value}});
      } else if (known->second != value) {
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

  /// Takes out of `entries` what has been sent, or refused for good.
  void send_in_batches(const char* kind, std::vector<Json>& entries, size_t most) {
    while (!entries.empty()) {
      const auto end = entries.begin() + static_cast<ptrdiff_t>(std::min(most, entries.size()));
      try {
        server_->post("runs/log-batch", {{"run_id", id_}, {kind, std::vector(entries.begin(), end)}});
      } catch (const graft::InputError&) {
        entries.erase(entries.begin(), end);
        throw;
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
  std::vector<Json> waiting_;
};

}  // namespace

GRAFT_REPORTER(mlflow, Mlflow, "Logs the config, the metrics and the samples to an MLflow tracking server.");

}  // namespace mlflow
