// The bundled metrics, against what tests/references/make_references.py has stored.
#include "support/process.h"

namespace graft::core {
namespace {

class BundledMetrics : public Workspace {
 protected:
  void SetUp() override {
    fs::copy(source_dir() / "tests/references", here.path());
    expected = read_json_object(here / "expected.json").at("metrics");
  }

  /// Returns the largest relative error.
  double expect_reference_scores(const Json& got) const {
    double largest = 0;
    for (const auto& [name, value] : expected["scores"].items()) {
      const double error = std::abs((got.value("val/" + name, double{NAN}) / value.get<double>()) - 1);
      EXPECT_LT(error, 1e-5) << name;
      largest = std::max(largest, error);
    }
    return largest;
  }

  Json expected;
};

TEST_F(BundledMetrics, AgreeWithTheirReferencesInEval) {
  const Outcome outcome = graft({"eval", "parrot.yaml", "--json", "--out", "out"});
  ASSERT_TRUE(succeeds(outcome));
  std::cout << "largest error: " << expect_reference_scores(Json::parse(outcome.out)) << '\n';

  for (const std::string name : {"frechet", "kid"}) {
    EXPECT_THAT(read_file(here / "out" / (name + "-features.txt")),
                AllOf(HasSubstr("13 pictures on each side, as 6 features of "),
                      HasSubstr("features.pt2 (weights "), HasSubstr("output vector), at 6x6")));
  }
  EXPECT_THAT(outcome.err, HasSubstr("features.pt2 (weights "));

  const Arrays matrix = read_safetensors(here / "out/confusion-matrix.safetensors");
  EXPECT_EQ(Json(values_of<int64_t>(matrix.begin()->second)), expected["matrix"]);
  EXPECT_THAT(read_file(here / "out/confusion-matrix.txt"),
              HasSubstr("true \\ predicted\t0\t1\t2\t3\t4\n0\t4\t0\t0\t1\t0\n"));
  EXPECT_TRUE(fs::exists(here / "out/confusion-matrix.png"));
}

TEST_F(BundledMetrics, NoClassInTheConfusionMatrixIsAFormula) {
  ASSERT_TRUE(succeeds(graft({"eval", smoke_config("averaging"), "metrics.confusion.use=confusion", "--out",
                              "out", "data.train.classes=2", "data.val.classes=2",
                              "model.class_names=['=1', '-1', 'a,@b', 'c;+d', 0, 1]"})));
  EXPECT_THAT(read_file(here / "out/confusion-matrix.txt"),
              HasSubstr("predicted\t'=1\t-1\t\"a,'@b\"\t\"c;'+d\"\t0\t1\n'=1\t"));
}

TEST_F(BundledMetrics, DependOnNeitherRanksNorBatches) {
  ASSERT_TRUE(succeeds(train("parrot.yaml", "one", {"eval.batch_size=13"})));
  ASSERT_TRUE(succeeds(train("parrot.yaml", "two", {"eval.batch_size=3", "--nproc", "2"})));
  const Json one = metrics("one").back();
  const Json two = metrics("two").back();
  expect_reference_scores(one);
  expect_reference_scores(two);
  for (const std::string& name : keys_of(expected["scores"])) {
    const double score = one.at("val/" + name);
    EXPECT_NEAR(two.at("val/" + name), score, 1e-5 * std::abs(score)) << name;
  }
}

TEST_F(BundledMetrics, GiveNoScoreToADivergedModelAndLetTheRunGoOn) {
  Arrays data = read_safetensors(here / "pictures.safetensors");
  data.insert_or_assign("guess", floats({13, 3, 8, 8}, std::vector<float>(size_t{13} * 3 * 8 * 8, NAN)));
  write_safetensors(here / "diverged.safetensors", data);
  ASSERT_TRUE(succeeds(train("parrot.yaml", "run", {"data.val.path=diverged.safetensors"})));
  const Json last = metrics("run").back();
  for (const char* name : {"val/frechet", "val/kid", "val/ssim"})
    EXPECT_TRUE(last.at(name).is_null()) << name;
}

TEST_F(BundledMetrics, ScoreTheBundledFamilies) {
  // This network was exported for training, with BatchNorm and dropout.
  fs::copy(source_dir() / "configs/exported/smoke.pt2", here.path());
  const auto score = [&](const std::string& family, const std::string& metric, int batch_size) {
    const Outcome outcome =
        graft({"eval", smoke_config(family), "--json", "data.val.samples=6", "train.threads=1",
               str("metrics.score={", metric, '}'), str("eval.batch_size=", batch_size)});
    EXPECT_TRUE(succeeds(outcome));
    return Json::parse(outcome.out).at("val/score").get<double>();
  };
  const double whole = score("dcgan", "use: frechet, network: smoke.pt2", 6);
  EXPECT_GT(whole, 0);
  EXPECT_NEAR(score("dcgan", "use: frechet, network: smoke.pt2", 4), whole, 1e-4 * whole);
  EXPECT_GT(score("vqgan", "use: frechet, network: smoke.pt2, slot: reconstruction", 6), 0);
}

TEST_F(BundledMetrics, SayWhatIsWrongWithTheirInput) {
  fs::copy(source_dir() / "tests/exported/inputs", here / "other");
  const std::vector<std::pair<std::string, std::string>> causes{
      {"use: frechet", "the config lacks metrics.bad.network"},
      {"use: frechet, network: none.pt2",
       "its network must be a whole file of torch.export.save, but cannot read"},
      {"use: kid, network: seeds.safetensors", "it is not a zip archive"},
      {"use: kid, network: other/language.pt2", "was exported for [N, 8]. Export the model for this shape"},
      {"use: kid, network: other/dense.pt2",
       "after module.eval(), and name that file in the metric's `network`"},
      {"use: kid, network: features.pt2, output: last",
       "its `output` calls it 'last', but it returns 'vector' [N, 6]"},
      {"use: frechet, network: features.pt2, output: total",
       "the metric needs an output with a row for each sample"},
      {"use: frechet, network: features.pt2, slot: class", "slot is 'class': frechet takes samples or pair"},
      {"use: frechet, network: features.pt2, artefact: grid", "but the model makes: mirrored [4, 3, 8, 8]"},
      {"use: frechet, network: features.pt2, size: 9", "leave size out"},
      {"use: frechet, network: features.pt2, mean: 0.5", "give both mean and std"},
      {"use: ssim, window: 9", "no smaller than its window of 9"},
      {"use: confusion, slot: picture", "confusion takes classification"}};
  for (const auto& [metric, cause] : causes) {
    const Outcome outcome = graft({"eval", "parrot.yaml", str("metrics.bad={", metric, '}')});
    EXPECT_TRUE(fails(outcome, 2, cause));
    EXPECT_THAT(outcome.err, Not(HasSubstr(" model.")));
  }
  const Words one_sample{"eval", "parrot.yaml", "data.val.limit=1"};
  EXPECT_TRUE(fails(graft(one_sample), 2, "[frechet] it needs at least 2 validation samples"));
  EXPECT_TRUE(fails(graft(one_sample + Words{"metrics.frechet.use=kid"}), 2, "[kid] it needs at least 2"));
}

}  // namespace
}  // namespace graft::core
