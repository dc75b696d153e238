// Runs and plugins that graft 1.0.0 made, used as after an upgrade and a move of the data. Beside each stored
// run lies what 1.0.0 itself made of it; tests/formats/README.md has the commands.
#include "image/image.h"
#include "support/process.h"

namespace graft::core {
namespace {

/// Picture number `n` of the data that the stored runs were trained on.
std::string numbered_picture(int64_t n) {
  const Image image({10, 10}, 3);
  for (int64_t y = 0; y < 10; ++y) {
    for (int64_t i = 0; i < 30; ++i)
      image.row(y)[i] = static_cast<uint8_t>((n * 37) + (y * ((n % 5) + 1) * 11) + (i * ((n % 7) + 3)));
  }
  return encode_png(image);
}

class StoredRun : public Workspace {
 protected:
  void open(const std::string& name, Words new_places) {
    stored_ = source_dir() / "tests/formats" / ("1-" + name);
    config = name + ".yaml";
    places = std::move(new_places);
    fs::copy(stored_ / "run", here / "run", fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    fs::copy(stored_ / config, here / config);
  }

  void expect_the_same_scores(const Words& from) const {
    const Outcome outcome = graft(Words{"eval", "--json"} + from + places);
    ASSERT_TRUE(succeeds(outcome));
    const Json scores = Json::parse(outcome.out);
    const Json expected = read_json_object(stored_ / "step-8-eval.json");
    ASSERT_TRUE(expected.contains("val/loss"));
    for (const auto& [name, value] : expected.items()) {
      if (name.starts_with("val/")) {
        EXPECT_NEAR(scores.at(name).get<double>(), value.get<double>(), 1e-5) << name;
      }
    }
  }

  /// Each class's name stands beside the probability that 1.0.0 gave it.
  void expect_the_same_classes(const Words& from) const {
    here.write("one.png", numbered_picture(5));
    ASSERT_TRUE(succeeds(
        graft(Words{"sample"} + from + Words{"--input", "one.png", "--out", "out", "sample.top=6"})));
    EXPECT_EQ(read_file(here / "out/one-classes.txt"), read_file(stored_ / "step-8-classes.txt"));
  }

  void expect_an_exact_export() const {
    ASSERT_TRUE(succeeds(graft(Words{"export", "run", "--out", "exported.safetensors"} + places)));
    const Arrays exported = read_safetensors(here / "exported.safetensors");
    for (const auto& [name, array] : read_safetensors(newest("run")))
      EXPECT_TRUE(identical(exported.at(name.substr(name.find('.') + 1)), array)) << name;
    expect_the_same_scores({config, "--weights", "exported.safetensors"});
  }

  /// `inert` is a bias just before a BatchNorm. Its gradient is 0, so it holds only the processor's rounding
  /// errors.
  void expect_the_same_weights_after(const Words& resume, const std::string& inert = "") const {
    ASSERT_TRUE(
        succeeds(graft(Words{"train"} + resume + places + Words{"--resume", "latest", "train.steps=12"})));
    const Arrays weights = read_safetensors(newest("run"));
    Arrays expected = read_safetensors(stored_ / "step-12-model.safetensors");
    if (expected.erase(inert) > 0) {
      EXPECT_THAT(values_of(weights.at(inert)), ::testing::Each(::testing::FloatNear(0, 1e-5)));
    }
    EXPECT_LT(largest_error(weights, expected), 1e-4);
  }

  std::string config;
  Words places;

 private:
  fs::path stored_;
};

class StoredFolderRun : public StoredRun {
 protected:
  void SetUp() override { open("image-folder", {"data.train.path=moved", "data.val.path=moved"}); }

  /// Writes the folder with another picture in each file of one side of 1.0.0's split, so that any file which
  /// has changed sides shows in the results.
  void write_pictures(const std::string& spoilt_side) const {
    // In the order in which 1.0.0 numbered them: by their bytes, and not by value, case or locale.
    const Words classes{"10", "9", "Zebra", "ant", "ant-eater", "élan"};
    const std::set<int64_t> held_out{0, 1, 5, 9, 14, 19};
    for (int64_t n = 0; n < 24; ++n) {
      const bool spoilt = spoilt_side == (held_out.contains(n) ? "val" : "train");
      here.write(str("moved/", classes[static_cast<size_t>(n % 6)], '/', n, ".png"),
                 numbered_picture(spoilt ? 99 : n));
    }
  }
};

TEST_F(StoredFolderRun, EvaluatesAndExportsWithItsSplitAndClasses) {
  write_pictures("train");
  expect_the_same_scores({"run"});
  expect_the_same_classes({"run"});
  expect_an_exact_export();
}

TEST_F(StoredFolderRun, ResumesByItsConfigOnTheFilesThatItRead) {
  write_pictures("val");
  here.write("moved/ant/24.png", numbered_picture(0));
  EXPECT_TRUE(fails(graft(Words{"eval", "run"} + places), 2, "some would change sides"));
  fs::remove(here / "moved/ant/24.png");
  here.write("moved/bee/0.ppm", "P6 1 1 255 abc");  // A format that 1.0.0 passed over.
  expect_the_same_weights_after({config, "--run-dir", "run"});
  EXPECT_THAT(folder("run").checkpoints().steps(), ElementsAre(2, 4, 6, 8, 10, 12));
  EXPECT_TRUE(succeeds(graft({"train", "run", "--resume", "latest", "train.steps=13"})));
}

TEST_F(StoredFolderRun, ResumesWithItsSplitClassesAndOverrides) {
  write_pictures("val");
  expect_the_same_weights_after({"run"});
  EXPECT_THAT(folder("run").checkpoints().steps(), ElementsAre(2, 4, 6, 8, 10, 12));
}

class StoredTarRun : public StoredRun {
 protected:
  void SetUp() override {
    open("tar", {"data.train.path='moved/train-{0..1}.tar'", "data.val.path=moved/val-0.tar"});
    here.write("moved/classes.txt", "wren\nowl\nswift\n");
    for (int64_t first = 0; const std::string shard : {"train-0", "train-1", "val-0"}) {
      Words command{CMAKE, "-E", "tar", "cf", str("moved/", shard, ".tar"), "--format=gnutar"};
      for (int64_t n = first + 7; n >= first; --n) {
        command.push_back(here.write(str(n, ".png"), numbered_picture(n)).filename());
        command.push_back(here.write(str(n, ".cls"), str(n % 3)).filename());
      }
      ASSERT_TRUE(succeeds(run(command)));
      first += 8;
    }
  }
};

TEST_F(StoredTarRun, EvaluatesExportsAndResumes) {
  expect_the_same_scores({"run"});
  expect_the_same_classes({"run"});
  expect_an_exact_export();
  expect_the_same_weights_after({"run"});
}

TEST_F(StoredRun, APluginBinaryLoadsAndItsRunGoesOn) {
#ifndef __x86_64__
  GTEST_SKIP() << "the stored binary is for x86-64";
#endif
  open("plugin", {"--plugin-path", source_dir() / "tests/released/1.0/binary"});
  expect_the_same_scores({"run"});
  expect_an_exact_export();
  expect_the_same_weights_after({"run"}, "model.blocks.0.mlp.fc2.bias");
  EXPECT_TRUE(succeeds(graft({"check", source_dir() / "tests/released/1.0/binary/veteran.so", config})));
}

}  // namespace
}  // namespace graft::core
