// The entries of log.reporters: csv, mlflow against a mock on the loopback interface, and one that
// misbehaves.
#include <httplib.h>

#include <csignal>
#include <fstream>
#include <mutex>

#include "support/process.h"

namespace graft::core {
namespace {

/// By name, the steps and values in the order in which they came. A value that is not finite is "NaN".
using ReportedSeries = std::map<std::string, std::vector<std::pair<int64_t, Json>>>;

class Reporters : public Workspace {
 protected:
  static Words reporting(const std::string& entries, const Words& more = {},
                         const std::string& name = "run") {
    return train_command(
        "classifier", name,
        Words{str("log.reporters=[", entries, ']'), "log.reporter_timeout=60s", "log.tensorboard=false",
              "train.steps=6", "optim.model.ema.decay=0.9", "--resume", "auto"} +
            more);
  }

  /// The file's text, or "" while there is none.
  std::string text_of(const std::string& file) const {
    return fs::exists(here / file) ? read_file(here / file) : "";
  }

  ReportedSeries logged(const std::string& name = "run", bool with_timings = true) const {
    ReportedSeries all;
    for (const Json& line : metrics(name)) {
      for (const auto& [key, value] : line.items()) {
        if (key != "step" && (with_timings || !key.starts_with("perf/")))
          all[key].emplace_back(line["step"], value.is_null() ? Json("NaN") : value);
      }
    }
    return all;
  }

  /// Of a table whose headings need no quotes.
  ReportedSeries table(const std::string& file) const {
    const Words rows = split(text_of(file), '\n');
    const Words names = split(rows.at(0), ',');
    ReportedSeries all;
    for (size_t row = 1; row < rows.size() && !rows[row].empty(); ++row) {
      EXPECT_EQ(std::ranges::count(rows[row], ',') + 1, names.size()) << rows[row];
      const Words cells = split(rows[row], ',');
      for (size_t column = 1; column < cells.size(); ++column) {
        if (cells[column].empty()) continue;
        all[names.at(column)].emplace_back(std::stoll(cells[0]),
                                           cells[column] == "NaN" ? Json("NaN") : Json::parse(cells[column]));
      }
    }
    return all;
  }

  /// Puts these members into the first line of metrics.jsonl, which a resume hands to the reporters.
  void add_to_history(const std::string& members) const {
    here.write("run/metrics.jsonl", text_of("run/metrics.jsonl").insert(1, members + ','));
  }

  /// Stops the job, and returns its last step.
  int64_t stop(Process& job) const {
    job.signal(SIGTERM);
    EXPECT_EQ(job.wait().status, 128 + SIGTERM);
    return Checkpoint(newest("run").parent_path()).step();
  }

  /// Those that the reporter `unruly` has noted. A zombie has no command line.
  bool processes_have_gone(const std::string& name) const {
    return std::ranges::all_of(split(text_of(name + "/processes.txt"), '\n'), [](const std::string& pid) {
      return pid.empty() || std::ifstream(str("/proc/", pid, "/cmdline")).get() == EOF;
    });
  }
};

TEST_F(Reporters, TheTableHasEachStepOnceAfterAResumeOnTwoRanks) {
  const Words more{"--nproc", "2", "checkpoint.every=2", "eval.every=4", "train.steps=8"};
  ASSERT_TRUE(succeeds(run(reporting("{use: csv}, {use: unruly}", more))));
  EXPECT_EQ(table("run/metrics.csv"), logged());
  EXPECT_EQ(text_of("run/unruly.txt"), "start 0 1 2 3 4 5 6 7 8 finished ");

  copy_up_to(6, "run", "killed");
  here.write("killed/metrics.csv", "\xEF\xBB\xBFstep;loss\r\n1;0,5\r\n");
  ASSERT_TRUE(succeeds(run(reporting("{use: csv}, {use: unruly}", more, "killed"))));
  EXPECT_EQ(table("killed/metrics.csv"), logged("killed"));
  expect_same_results("killed", "run");
}

TEST_F(Reporters, NoHeadingIsAFormula) {
  ASSERT_TRUE(succeeds(run(reporting("", {"train.steps=1"}))));
  add_to_history(R"("=1+1":1," @a":null,"b;-c":3,"d,\"e\"":4,"f\n+g":5,"h-i":6)");
  ASSERT_TRUE(succeeds(run(reporting("{use: csv}"))));
  const std::string text = text_of("run/metrics.csv");
  for (const char* heading : {",'=1+1,", ", '@a,", ",\"b;'-c\",", R"(,"d,""e""",)", ",\"f\n'+g\",", ",h-i,"})
    EXPECT_THAT(text, HasSubstr(heading));
  EXPECT_THAT(text, HasSubstr(",NaN,"));
  EXPECT_TRUE(fails(run(reporting("{use: csv, file: ../a.csv}")), 2, "without a folder"));
}

TEST_F(Reporters, ATableThatIsSavedOverOrRemovedComesBack) {
  Process job(here.path(), reporting("{use: csv}", {"train.steps=1e9", "log.every=20"}));
  const auto is_there = [&] { return text_of("run/metrics.csv").starts_with("step,"); };
  ASSERT_TRUE(eventually(is_there));
  fs::remove(here / "run/metrics.csv");
  ASSERT_TRUE(eventually(is_there));
  here.write("run/metrics.csv", "step;loss\r\n1;0,5\r\n");
  stop(job);
  EXPECT_EQ(table("run/metrics.csv"), logged());
}

TEST_F(Reporters, AChangeOfOptionsTakesEffectAndReplays) {
  Process job(here.path(), reporting("{use: csv}, {use: unruly}", {"train.steps=1e9", "log.every=20"}));
  ASSERT_TRUE(job.prints("step 20/"));
  EXPECT_TRUE(fails(graft({"set", "run", "log.reporters.0.file=config.yaml"}), 2, "ends in .csv"));
  ASSERT_TRUE(succeeds(graft({"set", "run", "log.reporters.0.file=later.csv"})));
  ASSERT_TRUE(eventually([&] { return fs::exists(here / "run/later.csv"); }));
  const int64_t last = stop(job);
  EXPECT_EQ(table("run/later.csv"), logged());
  EXPECT_THAT(text_of("run/unruly.txt"), ::testing::MatchesRegex("start [0-9 ]* stopped "));

  ASSERT_TRUE(succeeds(train(folder("run").config(), "again", {str("train.steps=", last)})));
  EXPECT_EQ(newest_hash("again"), newest_hash("run"));
  EXPECT_EQ(table("again/later.csv"), logged("again"));
  EXPECT_EQ(split(text_of("again/metrics.csv"), '\n').size(), split(text_of("run/metrics.csv"), '\n').size());
}

TEST_F(Reporters, OnesThatReplaceEachOtherTakeTurns) {
  ASSERT_TRUE(
      succeeds(run(reporting("{use: unruly}", {"changes=[{step: 2, set: {log.reporters.0.child: true}}, "
                                               "{step: 3, set: {log.reporters.0.child: false}}, "
                                               "{step: 5, set: {log.reporters: []}}]"}))));
  EXPECT_EQ(text_of("run/unruly.txt"), "start 1 removed start 1 2 removed start 1 2 3 4 removed ");
}

TEST_F(Reporters, OneThatMisbehavesHarmsNeitherTheRunNorAnother) {
  ASSERT_TRUE(succeeds(run(reporting("", {}, "plain"))));
  for (const auto& [fault, calls, warning] :
       {std::tuple{"refuse", "start 1 2 3 4 5 6 finished ", "it dislikes this step"},
        {"fail", "start 1 2 3 ", "unruly has been given up"},
        {"crash", "start 1 2 3 ", "unruly has crashed with signal 6"},
        {"exit", "start 1 2 3 ", "unruly has ended with status 7"}}) {
    const std::string name = fault;
    const Outcome outcome =
        run(reporting(str("{use: unruly, child: true, fault: ", fault, "}, {use: csv}"), {}, name));
    ASSERT_TRUE(succeeds(outcome));
    EXPECT_THAT(outcome.out, Not(HasSubstr("unruly prints")));
    EXPECT_THAT(text_of(name + "/log.txt"), HasSubstr(warning));
    EXPECT_THAT(text_of(name + "/unruly.txt"), ::testing::StartsWith(calls));
    EXPECT_EQ(table(name + "/metrics.csv"), logged(name));
    expect_same_results(name, "plain");
    EXPECT_TRUE(eventually([&] { return processes_have_gone(name); })) << fault;
  }
}

TEST_F(Reporters, AHookThatFailsIsCalledAgain) {
  Process job(here.path(), reporting("{use: unruly, fault: fail_once}", {"train.steps=1e9"}));
  EXPECT_TRUE(eventually([&] { return text_of("run/unruly.txt").starts_with("start 1 2 3 3 4 "); }));
  stop(job);
}

TEST_F(Reporters, OneThatHangsEndsWithTheJobHoweverThatEnds) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    const std::string name = str("run", signal);
    Process job(here.path(), reporting("{use: unruly, fault: hang, child: true}",
                                       {"train.steps=1e9", "log.reporter_timeout=0.1s"}, name));
    ASSERT_TRUE(eventually([&] { return text_of(name + "/unruly.txt") == "start 1 2 3 "; }));
    ASSERT_TRUE(job.prints("step 1000/"));  // More reports than the socket holds.
    EXPECT_FALSE(processes_have_gone(name));
    job.signal(signal);
    const Outcome outcome = job.wait();
    if (signal == SIGTERM) {
      EXPECT_EQ(outcome.status, 128 + SIGTERM);
      EXPECT_THAT(outcome.err, HasSubstr("unruly has not ended within log.reporter_timeout"));
    }
    EXPECT_TRUE(eventually([&] { return processes_have_gone(name); }));
    EXPECT_FALSE(folder(name).is_locked());
  }
}

TEST_F(Reporters, OneThatHasLongBeenStuckIsNotWaitedFor) {
  const Outcome outcome = run(reporting("{use: unruly, fault: hang}",
                                        {"train.steps=1e9", "train.max_time=5s", "log.reporter_timeout=3s"}));
  EXPECT_THAT(outcome.err, HasSubstr("and is not waited for"));
}

/// As much of a tracking server as the reporter uses.
class MlflowReporter : public Reporters {
 protected:
  struct Tracked {
    Json info;
    std::map<std::string, std::string> params;
    std::map<std::string, std::string> tags;
    ReportedSeries metrics;
  };

  void SetUp() override {
    const auto handle = [this](const httplib::Request& request, httplib::Response& response) {
      const std::scoped_lock lock(mutex);
      authorizations.insert(request.get_header_value("Authorization"));
      const Json answer = failure == 0 ? answer_to(request) : Json();
      const Json error = {{"error_code", "REFUSED"}, {"message", request.get_header_value("Authorization")}};
      if (answer.is_null()) response.status = failure == 0 ? 404 : failure;
      response.set_content(to_text(answer.is_null() ? error : answer), "application/json");
    };
    server_.Get(".*", handle).Post(".*", handle).Put(".*", handle);
    host = str("127.0.0.1:", server_.bind_to_any_port("127.0.0.1"));
    thread_ = std::jthread([this] { server_.listen_after_bind(); });
    server_.wait_until_ready();
  }
  void TearDown() override { server_.stop(); }

  /// Whatever the developer's own environment has for MLflow stays out.
  Words variables(const Words& more = {}) const {
    return Words{"no_proxy=127.0.0.1",        "MLFLOW_TRACKING_URI=http://" + host,
                 "MLFLOW_TRACKING_TOKEN=",    "MLFLOW_TRACKING_USERNAME=",
                 "MLFLOW_TRACKING_PASSWORD=", "MLFLOW_EXPERIMENT_NAME="} +
           more;
  }

  Outcome report(const Words& more = {}, const std::string& name = "run") const {
    return run(reporting("{use: mlflow}", more, name), variables());
  }

  void expect_no_secret(const Outcome& outcome) const {
    // The second is "me:sesame" in Base64.
    for (const char* secret : {"sesame", "bWU6c2VzYW1l"}) {
      EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr(secret)));
      for (const fs::directory_entry& entry : fs::recursive_directory_iterator(here.path())) {
        if (entry.is_regular_file()) {
          EXPECT_EQ(read_file(entry).find(secret), std::string::npos) << entry;
        }
      }
    }
  }

  std::string host;
  std::mutex mutex;  ///< For all that follows, while a job runs.
  int failure = 0;   ///< The status of every answer, unless it is 0.
  std::set<std::string> authorizations;
  std::set<std::string> experiments;
  std::vector<Tracked> runs;
  std::map<std::string, std::string> uploads;

 private:
  static Json description(const Tracked& tracked) {
    Json data = Json::object();
    for (const auto& [key, value] : tracked.params)
      data["params"].push_back({{"key", key}, {"value", value}});
    for (const auto& [key, value] : tracked.tags) data["tags"].push_back({{"key", key}, {"value", value}});
    for (const auto& [key, points] : tracked.metrics) {
      const auto& [step, value] = *std::ranges::max_element(points);
      data["metrics"].push_back({{"key", key}, {"step", step}, {"value", value}});
    }
    return {{"run", {{"info", tracked.info}, {"data", data}}}};
  }

  /// In pages of two.
  static Json history(const Tracked& tracked, const httplib::Request& request) {
    const auto& points = tracked.metrics.at(request.get_param_value("metric_key"));
    const size_t start = std::stoul('0' + request.get_param_value("page_token"));
    Json page = Json::object();
    for (size_t index = start; index < std::min(start + 2, points.size()); ++index)
      page["metrics"].push_back({{"step", points[index].first}, {"value", points[index].second}});
    if (start + 2 < points.size()) page["next_page_token"] = str(start + 2);
    return page;
  }

  /// Null if there is no such thing.
  Json answer_to(const httplib::Request& request) {
    const auto is = [&](const char* endpoint) { return request.path == str("/api/2.0/mlflow/", endpoint); };
    if (request.method == "PUT") {
      uploads[request.path] = request.body;
      return Json::object();
    }
    const Json body = request.method == "POST" ? Json::parse(request.body) : Json::object();
    if (is("experiments/get-by-name")) {
      return experiments.contains(request.get_param_value("experiment_name"))
                 ? Json{{"experiment", {{"experiment_id", "1"}}}}
                 : Json();
    }
    if (is("experiments/create")) {
      experiments.insert(body.at("name").get<std::string>());
      return {{"experiment_id", "1"}};
    }
    if (is("runs/create")) {
      const std::string id = str(runs.size());
      runs.emplace_back().info = {
          {"run_id", id}, {"run_name", body.at("run_name")}, {"artifact_uri", "mlflow-artifacts:/" + id}};
      return description(runs.back());
    }
    Tracked& tracked = runs.at(std::stoul(body.value("run_id", request.get_param_value("run_id"))));
    if (is("runs/get")) return description(tracked);
    if (is("metrics/get-history")) return history(tracked, request);
    if (is("runs/update")) tracked.info.update(body);
    for (const Json& entry : body.value("params", Json::array()))
      tracked.params[entry["key"]] = entry["value"];
    for (const Json& entry : body.value("tags", Json::array())) tracked.tags[entry["key"]] = entry["value"];
    for (const Json& entry : body.value("metrics", Json::array()))
      tracked.metrics[entry["key"]].emplace_back(entry["step"], entry["value"]);
    return Json::object();
  }

  httplib::Server server_;
  std::jthread thread_;
};

TEST_F(MlflowReporter, AResumeContinuesTheRunWithEachStepOnce) {
  ASSERT_TRUE(succeeds(report({"checkpoint.every=2", "eval.every=2", "sample.every=2", "--nproc", "2"})));
  ASSERT_EQ(runs.size(), 1);
  EXPECT_EQ(runs[0].info["run_name"], "run");
  EXPECT_EQ(runs[0].info["status"], "FINISHED");
  EXPECT_EQ(runs[0].params["model.plugin"], "classifier");
  EXPECT_EQ(runs[0].metrics, logged());
  for (const fs::path& file : list_folder(folder("run").samples())) {
    if (file.extension() == ".gif") continue;
    EXPECT_EQ(uploads["/api/2.0/mlflow-artifacts/artifacts/0/samples/" + file.filename().string()],
              read_file(file));
  }
  EXPECT_FALSE(uploads.empty());

  // As after a kill, with the server ahead of the checkpoint, and in a folder that has been moved.
  copy_up_to(2, "run", "moved");
  fs::remove_all(here / "run");
  ASSERT_TRUE(succeeds(report({"train.steps=8", "--nproc", "2"}, "moved")));
  ASSERT_EQ(runs.size(), 1);
  EXPECT_EQ(runs[0].tags["changed.train.steps"], "8");
  EXPECT_EQ(runs[0].metrics["perf/compute_seconds"].size(), 8);
  std::erase_if(runs[0].metrics, [](const auto& entry) { return entry.first.starts_with("perf/"); });
  EXPECT_EQ(runs[0].metrics, logged("moved", /*with_timings=*/false));

  copy_up_to(8, "moved", "copy");
  ASSERT_TRUE(succeeds(report({"train.steps=10"}, "copy")));
  ASSERT_EQ(runs.size(), 2);
  EXPECT_EQ(runs[1].metrics, logged("copy"));
}

TEST_F(MlflowReporter, AResumeMakesUpForAServerThatWasDown) {
  ASSERT_TRUE(succeeds(report({"train.steps=2"})));
  runs.at(0).metrics["loss/class"].pop_back();  // It has only a part of the last step.
  failure = 503;
  const Outcome outcome = report({"train.steps=4"});
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("HTTP 503"), HasSubstr("A resume gives it the metrics")));

  failure = 0;
  ASSERT_TRUE(succeeds(report({"train.steps=4"})));
  ASSERT_EQ(runs.size(), 1);
  EXPECT_EQ(runs[0].metrics, logged());
}

TEST_F(MlflowReporter, AnOutageAndAChangeLoseNothing) {
  Process job(here.path(), reporting("{use: mlflow}", {"train.steps=1e9", "log.every=50"}), variables());
  const auto eventually_holds = [&](const std::function<bool()>& condition) {
    return eventually([&] {
      const std::scoped_lock lock(mutex);
      return condition();
    });
  };
  ASSERT_TRUE(eventually_holds([&] { return !runs.empty() && !runs[0].metrics.empty() && (failure = 403); }));
  ASSERT_TRUE(eventually_holds(
      [&] { return text_of("run/log.txt").find("HTTP 403") != std::string::npos && !(failure = 0); }));
  ASSERT_TRUE(succeeds(graft({"set", "run", "log.reporters.0.run_name=renamed"})));
  stop(job);
  ASSERT_EQ(runs.size(), 1);
  EXPECT_EQ(runs[0].info["run_name"], "renamed");
  EXPECT_EQ(runs[0].info["status"], "KILLED");
  EXPECT_EQ(runs[0].metrics, logged());
}

TEST_F(MlflowReporter, AJobThatFailsSaysSo) {
  EXPECT_TRUE(fails(report({"model.faulty_steps=[2, 3]", "train.max_skips=2"}), 1, "were skipped"));
  ASSERT_EQ(runs.size(), 1);
  EXPECT_EQ(runs[0].info["status"], "FAILED");
}

TEST_F(MlflowReporter, NamesStayText) {
  const Words command = reporting(R"({use: mlflow, experiment: "a&b=c #%2F\r\nX: é"})");
  ASSERT_TRUE(succeeds(run(command + Words{"train.steps=1", "log.reporters=[]"}, variables())));
  add_to_history(R"("../a,b":null)");
  ASSERT_TRUE(succeeds(run(command, variables())));
  here.write("run/mlflow.jsonl",
             "\xEF\xBB\xBF" + split(text_of("run/mlflow.jsonl"), '\n')[0] + "\r\n{\"run_");
  ASSERT_TRUE(succeeds(run(command + Words{"train.steps=7"}, variables())));
  EXPECT_THAT(experiments, ElementsAre("a&b=c #%2F\r\nX: é"));
  ASSERT_EQ(runs.size(), 1);
  EXPECT_THAT(runs[0].metrics["_2e./a_2cb"], ElementsAre(std::pair<int64_t, Json>(1, "NaN")));
}

TEST_F(MlflowReporter, CredentialsGoToTheirServerAndNowhereElse) {
  failure = 400;  // Its message has the header.
  int count = 0;
  for (const auto& [entry, secrets, header] :
       {std::tuple<std::string, Words, std::string>{"", {"MLFLOW_TRACKING_TOKEN=sesame\n"}, "Bearer sesame"},
        {"", {"MLFLOW_TRACKING_URI=http://me:sesame@" + host}, "Basic bWU6c2VzYW1l"},
        {"", {"MLFLOW_TRACKING_USERNAME=me", "MLFLOW_TRACKING_PASSWORD=sesame"}, "Basic bWU6c2VzYW1l"},
        {str("uri: 'http://", host, "/other'"), {"MLFLOW_TRACKING_TOKEN=sesame"}, ""},
        {str("uri: 'http://", host, "'"),
         {"MLFLOW_TRACKING_TOKEN=sesame", "MLFLOW_TRACKING_URI=databricks"},
         ""}}) {
    const Outcome outcome =
        run(reporting(str("{use: mlflow, ", entry, '}'), {}, str("run", ++count)), variables(secrets));
    EXPECT_TRUE(succeeds(outcome));
    EXPECT_THAT(outcome.err, HasSubstr("HTTP 400"));
    EXPECT_THAT(std::exchange(authorizations, {}), ElementsAre(header));
    expect_no_secret(outcome);
  }
}

TEST_F(MlflowReporter, CredentialsThatWouldBeSavedAreRefused) {
  const std::string uri = "http://me:sesame@" + host;
  for (const auto& [command, secrets, reason] :
       {std::tuple<Words, Words, std::string>{
            reporting(str("{use: mlflow, uri: '", uri, "'}")), {}, "no credentials"},
        {reporting("{use: mlflow}", {str("changes=[{step: 3, set: {log.reporters.0.uri: '", uri, "'}}]")}),
         {},
         "no credentials"},
        {reporting("{use: mlflow}"), {str("MLFLOW_TRACKING_URI=http://", host, "/sesame@", host)}, "%2F"},
        {reporting("{use: mlflow}"),
         {str("MLFLOW_TRACKING_URI=http://", host, "?token=sesame")},
         "without a query"},
        {reporting("{use: mlflow}"), {"MLFLOW_TRACKING_TOKEN=sesame\r\nX: y"}, "a control character"}}) {
    const Outcome outcome = run(command, variables(secrets));
    EXPECT_TRUE(fails(outcome, 2, reason));
    expect_no_secret(outcome);
  }

  Process job(here.path(), reporting("{use: mlflow}", {"train.steps=1e9", "log.every=50"}), variables());
  ASSERT_TRUE(job.prints("step 50/"));
  const Outcome refused = graft({"set", "run", "log.reporters.0.uri=" + uri});
  EXPECT_TRUE(fails(refused, 2, "no credentials"));
  stop(job);
  const Outcome resumed =
      run(reporting("{use: mlflow}", {"log.reporters.0.uri=" + uri, "train.steps=1e9"}), variables());
  EXPECT_TRUE(fails(resumed, 2, "no credentials"));
  expect_no_secret(refused);
  expect_no_secret(resumed);
}

}  // namespace
}  // namespace graft::core
