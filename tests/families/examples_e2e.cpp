// What is particular to each example. families_e2e.cpp and check_e2e.cpp have what holds for all.
#include <cmath>

#include "support/process.h"

namespace graft::core {
namespace {

class ExampleRun : public Workspace {
 protected:
  explicit ExampleRun(const std::string& name) : config_(set_up_example(name)) {}

  Outcome smoke(const std::string& name, const Words& more = {}) const { return train(config_, name, more); }
  Outcome sample(const Words& more) const {
    return graft(Words{"sample", "run", "--out", "out", "train.threads=1"} + more);
  }
  std::string sampled(const std::string& file, const Words& more = {}) const {
    EXPECT_TRUE(succeeds(sample(more)));
    return read_file(here / "out" / file);
  }

 private:
  std::string config_;
};

struct WganGp : ExampleRun {
  WganGp() : ExampleRun("wgan_gp") {}
};

/// tests/crosscheck/wgan_gp.py holds both to PyTorch.
TEST_F(WganGp, TheCriticLearnsFiveTimesAStepAndAlikeWithoutTheKernels) {
  const Words plain{"train.steps=2", "model.width=16", "optim.critic.eps=0.01", "optim.generator.eps=0.01"};
  ASSERT_TRUE(succeeds(smoke("with", plain)));
  ASSERT_TRUE(succeeds(smoke("without", plain + Words{"train.kernels=none"})));
  EXPECT_LT(distance("with", "without"), 1e-5);
  const Arrays moments = read_safetensors(newest("with", optimizer_file));
  EXPECT_THAT(values_of(moments.at("critic.score.weight.step")), ElementsAre(10));
  EXPECT_THAT(values_of(moments.at("generator.project.weight.step")), ElementsAre(2));
}

TEST_F(WganGp, ThePenaltyHoldsTheSlopeOfAnyCritic) {
  const auto last_slope = [&](const std::string& weight) {
    const Words terms{"losses.discriminator.use=wasserstein", "losses.generator.use=wasserstein",
                      "losses.penalty={use: gradient_penalty, slot: discriminator, weight: " + weight + '}'};
    EXPECT_TRUE(succeeds(train(smoke_config("dcgan"), weight, terms + Words{"optim.discriminator.lr=2e-3"})));
    return series(weight, "loss/penalty/slope").back();
  };
  EXPECT_THAT(last_slope("100"), AllOf(::testing::Gt(0.4), ::testing::Lt(2)));
  EXPECT_GT(last_slope("0.001"), 5);
}

struct LatentDiffusion : ExampleRun {
  LatentDiffusion() : ExampleRun("latent_diffusion") {}
};

TEST_F(LatentDiffusion, SamplesAClassByNameOrNumberWithoutItsDataOrItsVqgan) {
  for (const std::string photo : {"cats/1", "cats/2", "big dogs/1", "big dogs/2"}) {
    here.write("photos/" + photo + ".jpg", read_file(source_dir() / "tests/inputs/images/rgb.jpg"));
  }
  ASSERT_TRUE(succeeds(smoke("run", {"data.train={source: image_folder, path: photos}", "data.val=null",
                                     "train.batch_size=4", "train.steps=10"})));
  const std::string before = sampled("grid.png", {"sample.class=big dogs"});
  fs::remove_all(here / "photos");
  fs::remove_all(here / "latent_diffusion/runs");
  EXPECT_EQ(sampled("grid.png", {"sample.class=0"}), before);
  EXPECT_NE(sampled("grid.png", {"sample.class=cats"}), before);
  EXPECT_TRUE(fails(sample({"sample.class=2"}), 2, "from 0 to 1, or a name: big dogs, cats."));
}

TEST_F(LatentDiffusion, AMetricSeesEveryClassWhateverTheSizeOfItsBatches) {
  ASSERT_TRUE(succeeds(smoke("run", {"train.steps=20"})));
  const auto score = [&](const char* batch_size) {
    const std::string metric = str(
        "metrics.frechet={output: vector, network: ", source_dir() / "tests/references/features.pt2", '}');
    const Outcome outcome = graft({"eval", "run", metric, batch_size, "data.val.limit=12", "--json"});
    EXPECT_TRUE(succeeds(outcome));
    return Json::parse(outcome.out).at("val/frechet").get<double>();
  };
  EXPECT_NEAR(score("eval.batch_size=3") / score("eval.batch_size=12"), 1, 1e-3);
}

TEST_F(LatentDiffusion, LearnsAlikeForAnySplitAndAnyNormalisation) {
  const Words brief{"train.steps=5", "optim.model.use=sgd"};
  ASSERT_TRUE(succeeds(smoke("usual", brief)));
  ASSERT_TRUE(succeeds(smoke("other", brief + Words{"data.train.mean=0.2", "data.train.std=0.1", "--nproc",
                                                    "2", "train.micro_batch_size=3"})));
  EXPECT_LT(distance("other", "usual"), 1e-4);
}

TEST_F(LatentDiffusion, NamesWhatDoesNotFit) {
  ASSERT_TRUE(succeeds(train("classifier", "classifier", {"train.steps=1"})));
  EXPECT_TRUE(fails(smoke("run", {"model.vqgan=classifier"}), 2, "has no methods encode and decode"));
  EXPECT_TRUE(fails(smoke("run", {"data.train.size=18"}), 2, "shrinks images by 4"));
}

struct CharLm : ExampleRun {
  CharLm() : ExampleRun("char_lm") {}

  Outcome read(const std::string& name, const std::string& text, const Words& more = {}) const {
    return smoke(name, Words{str("data.train={split: all, path: ", here.write(name + ".txt", text), '}'),
                             "data.val=null", "train.steps=2", "train.batch_size=2"} +
                           more);
  }
  Json data_of(const std::string& name) const { return Checkpoint(newest(name).parent_path()).state().data; }
};

TEST_F(CharLm, UpdatesAndValidatesAlikeForAnySplit) {
  // SGD, because Adam would hide a wrong factor on the gradient.
  const Words common{"train.steps=4", "optim.model={use: sgd, lr: 0.1}", "data.val.split=all"};
  ASSERT_TRUE(succeeds(smoke("whole", common)));
  const std::map<std::string, Words> splits{{"ones", {"train.micro_batch_size=1"}},
                                            {"fives", {"train.micro_batch_size=5"}},
                                            {"ranks", {"--nproc", "2"}},
                                            {"both", {"--nproc", "3", "train.micro_batch_size=4"}}};
  for (const auto& [name, split] : splits) {
    ASSERT_TRUE(succeeds(smoke(name, common + split)));
    std::cout << name << ": " << distance(name, "whole") << '\n';
    EXPECT_LT(distance(name, "whole"), 1e-5) << name;
    for (const char* metric : {"loss/next", "val/loss", "val/bits_per_character"})
      EXPECT_NEAR(series(name, metric).back(), series("whole", metric).back(), 1e-5) << name << ' ' << metric;
  }
}

TEST_F(CharLm, ReadsTextHoweverItWasSaved) {
  ASSERT_TRUE(succeeds(read("plain", "añ€\n🙂a\n")));
  EXPECT_EQ(data_of("plain")["alphabet"], Json({"\n", "\uFFFD", "a", "ñ", "€", "🙂"}));
  ASSERT_TRUE(succeeds(read("windows", "\uFEFFañ€\r\n\r\n\r\n🙂a")));
  EXPECT_EQ(newest_hash("windows"), newest_hash("plain"));
  ASSERT_TRUE(succeeds(read("mac", "añ€\r\r🙂a\r")));
  EXPECT_EQ(newest_hash("mac"), newest_hash("plain"));
  // With its line break, the first line fills two pieces exactly, and the second begins a third.
  ASSERT_TRUE(succeeds(read("long", "abcdefg\nabcdefgh\n", {"data.train.max_length=4"})));
  EXPECT_EQ(data_of("long")["size"], 5);

  for (const char* bytes : {"caf\xe9", "\xc0\xaf", "\xed\xa0\x80"})
    EXPECT_TRUE(fails(read("latin", str("fine\n\n", bytes)), 2, "latin.txt:3 is not UTF-8 text"));
  EXPECT_TRUE(fails(read("blank", "\n\r\n"), 2, "has no samples"));
  EXPECT_TRUE(fails(smoke("run", {"data.train.path=char_lm"}), 2, "cannot read the text file"));
}

TEST_F(CharLm, ReadsValidationTextWithTheTrainingAlphabet) {
  ASSERT_TRUE(succeeds(smoke("run")));
  const auto validate = [&](const std::string& text) {
    return graft(
        {"eval", "run", "--json", str("data.val={split: all, path: ", here.write("val.txt", text), '}')});
  };
  EXPECT_LT(Json::parse(validate("six cafés\nthree cats\n").out).at("val/bits_per_character"), 1);
  EXPECT_THAT(validate("two ЖЖ").err, HasSubstr("2 characters of"));
  EXPECT_FALSE(data_of("run").contains("training.size"));
}

TEST_F(CharLm, GoesOnFromAPromptWithoutItsText) {
  ASSERT_TRUE(succeeds(smoke("run", {"train.steps=200"})));
  fs::remove(here / "char_lm/smoke.txt");
  EXPECT_EQ(
      sampled("lines.txt", {"sample.prompt=I count four naï", "sample.temperature=0", "sample.count=2"}),
      "I count four naïve ideas.\nI count four naïve ideas.\n");
  const Words lines = split(sampled("lines.txt"), '\n');
  EXPECT_GT(std::set(lines.begin(), lines.end()).size(), 4);
  const std::string past_the_window(100, 'a');
  EXPECT_THAT(sampled("lines.txt", {"sample.prompt=" + past_the_window}),
              ::testing::StartsWith(past_the_window));
  EXPECT_TRUE(fails(sample({"sample.prompt=six Ж"}), 2, "the character 'Ж', which the training text lacks"));
}

}  // namespace
}  // namespace graft::core
