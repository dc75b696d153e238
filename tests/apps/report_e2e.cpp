// What `graft report` puts on its page.
#include "image/image.h"
#include "support/process.h"

namespace graft::core {
namespace {

class ReportPage : public Workspace {
 protected:
  void write_run(const std::string& name, const std::string& config, const std::string& lines) const {
    here.write(name + "/run.json", "{}");
    here.write(name + "/config.yaml", config);
    here.write(name + "/metrics.jsonl", lines);
  }

  /// Writes report.html, and returns the data in it.
  Json report_on(const Words& runs) const {
    EXPECT_TRUE(succeeds(graft(Words{"report", "--out", "report.html"} + runs)));
    const std::string page = read_file(here / "report.html");
    const std::string_view opening = R"(<script id="data" type="application/json">)";
    const size_t start = page.find(opening) + opening.size();
    return parse_json(page.substr(start, page.find("</script>", start) - start));
  }
};

TEST_F(ReportPage, HasTheCurvesChangesAndSamplesOfResumedRunsAndOfOldOnes) {
  ASSERT_TRUE(succeeds(
      train("classifier", "new/run",
            {"train.steps=4", "sample.every=2", "changes=[{step: 3, set: {optim.model.lr: 0.5}}]"})));
  ASSERT_TRUE(succeeds(graft({"train", "new/run", "--resume", "latest", "train.steps=6"})));
  const Json data = report_on({"new/run", source_dir() / "tests/formats/1-image-folder/run", "./new/run/"});
  ASSERT_EQ(data["runs"].size(), 2);

  const Json& resumed = data["runs"][0];
  EXPECT_EQ(resumed["name"], "new/run");
  EXPECT_EQ(resumed["state"], "finished");
  EXPECT_EQ(resumed["curves"]["lr/model"]["points"],
            parse_json(R"({"x": [1, 2, 3, 4, 5, 6], "y": [0.01, 0.01, 0.5, 0.5, 0.5, 0.5]})"));
  EXPECT_EQ(resumed["events"], parse_json(R"([{"kind": "change", "step": 3, "text": "optim.model.lr=0.5"},
                                              {"kind": "resume", "step": 4, "text": "train.steps=6"}])"));
  EXPECT_EQ(resumed["samples"][0]["count"], 3);

  const Json& old = data["runs"][1];
  EXPECT_EQ(old["curves"]["val/top1"]["points"], parse_json(R"({"x": [0, 8], "y": [0.166666672, 0]})"));
  EXPECT_EQ(old["samples"][0]["frames"][1]["content"],
            read_file(source_dir() /
                      "tests/formats/1-image-folder/run/validation/step-00000008/predictions-0.txt"));
  const auto rows = data["differences"]["rows"].get<std::vector<Json>>();
  EXPECT_EQ(std::ranges::count(rows, Json::array({"seed", "0", "3"})), 1);
  EXPECT_EQ(std::ranges::count(rows, "data.shuffle", [](const Json& row) { return row[0]; }), 0);
}

TEST_F(ReportPage, ThinsALongCurveAndKeepsItsSpikes) {
  const std::map<int, std::string> unusual{{12'345, "90"}, {12'346, "-70"}, {30'001, "null"}, {50'000, "2"}};
  std::string lines;
  for (int step = 1; step <= 50'000; ++step) {
    lines += str(R"({"step":)", step, R"(,"loss/a":)",
                 unusual.contains(step) ? unusual.at(step) : str(step % 2), "}\n");
    if (step == 7) lines += "{\"step\":8,\"lo\n";
  }
  write_run("run", "seed: 0", lines + R"({"step":50001,"loss/a":1)");
  const Json run = report_on({"run"})["runs"][0];
  const Json& curve = run["curves"]["loss/a"];
  const auto steps = curve["points"]["x"].get<std::vector<int>>();
  const auto value_at_step = [&](int step) {
    return curve["points"]["y"].at(std::ranges::find(steps, step) - steps.begin());
  };
  EXPECT_EQ(curve["count"], 50'000);
  EXPECT_LE(steps.size(), 4002);
  EXPECT_EQ(value_at_step(12'345), 90);
  EXPECT_EQ(value_at_step(12'346), -70);
  EXPECT_EQ(value_at_step(50'000), 2);
  EXPECT_EQ(curve["not_finite"], Json::array({30'001}));
  EXPECT_EQ(curve["means"]["y"][0], 0.5);
  EXPECT_THAT(run["notes"].get<Words>(),
              ElementsAre(HasSubstr("Line 8 of metrics.jsonl is damaged or out of order. ")));
}

TEST_F(ReportPage, ChoosesAndReducesSamplesToABoundedSize) {
  const Image noise({700, 700}, 3);
  for (uint32_t state = 1; uint8_t& level : noise.pixels.as<uint8_t>())
    level = (state = (state * 1'664'525) + 1) >> 24U;
  const fs::path picture = here.write("noise.png", encode_png(noise));
  write_run("run", "seed: 0", "");
  here.write("run/samples/story-step-00000001.txt", str('a', join(Words(10'000, "é"), "")));
  for (int step = 1; step <= 1000; ++step)
    fs::create_hard_link(picture, here / str("run/samples/grid-", step_name(step), ".png"));
  const Json samples = report_on({"run"})["runs"][0]["samples"];
  EXPECT_LT(fs::file_size(here / "report.html"), 38'000'000);
  EXPECT_EQ(samples[0]["frames"][0]["content"], str('a', join(Words(4095, "é"), "")));
  const Json& frames = samples[1]["frames"];
  ASSERT_EQ(frames.size(), 40);
  EXPECT_EQ(frames.front()["step"], 1);
  EXPECT_EQ(frames.back()["step"], 1000);
  EXPECT_EQ(frames.back()["reduced"], true);
  EXPECT_TRUE(frames.back()["content"].get<std::string>().starts_with("data:image/jpeg;base64,/9j/"));
}

TEST_F(ReportPage, KeepsUsersTextAsDataAndFollowsNoLink) {
  const std::string text = "</script><!--<img src=x>{{script}}";
  write_run("<b>run", str("note: '", text, '\''), to_text({{"step", 1}, {text, 2}}) + '\n');
  write_run("other", "note: plain", "");
  here.write("<b>run/samples/story-step-00000001.txt", text);
  fs::create_symlink(here.write("private.txt", "for my eyes"),
                     here / "<b>run/samples/story-step-00000002.txt");
  const Json data = report_on({"<b>run", "other"});
  EXPECT_EQ(data["runs"][0]["name"], "<b>run");
  EXPECT_THAT(keys_of(data["runs"][0]["curves"]), ElementsAre(text));
  EXPECT_EQ(data["runs"][0]["samples"][0]["frames"][0]["content"], text);
  EXPECT_EQ(data["differences"]["rows"][0], Json::array({"note", text, "plain"}));
  const std::string page = read_file(here / "report.html");
  for (const char* absent : {"<img src=x>", "<b>run", "for my eyes"})
    EXPECT_EQ(page.find(absent), std::string::npos) << absent;
  EXPECT_THAT(page.substr(0, 500), HasSubstr("default-src 'none'; script-src 'sha256-"));
}

TEST_F(ReportPage, AFolderStandsForTheRunsBelowIt) {
  write_run("grid/seed=1", "seed: 1", "");
  write_run("grid/seed=2", "seed: 2", "");
  const Json data = report_on({"grid", "grid/seed=1"});
  EXPECT_EQ(data["differences"]["rows"], Json::array({Json::array({"seed", "1", "2"})}));
}

TEST_F(ReportPage, ReplacesOnlyAnEarlierReport) {
  write_run("run", "seed: 0", "");
  here.write("mine.html", "<!doctype html>");
  EXPECT_TRUE(fails(graft({"report", "run", "--out", "mine.html"}), 2, "not an earlier report"));
  EXPECT_EQ(read_file(here / "mine.html"), "<!doctype html>");
  EXPECT_TRUE(fails(graft({"report", "run", "--out", "run/config.yaml"}), 2, "must end in .html"));
  EXPECT_TRUE(fails(graft({"report", "run", "none", "--out", "a.html"}), 2, "none is not a run folder"));
  for (int again = 0; again < 2; ++again)
    EXPECT_TRUE(succeeds(graft({"report", "run", "--out", "run/report.html"})));
}

}  // namespace
}  // namespace graft::core
