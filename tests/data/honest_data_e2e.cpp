// Every file is accounted for, and validation is honest: what holds between data sets and across resumes.
#include "audio/audio.h"
#include "support/colours.h"

namespace graft::core {
namespace {

class HonestData : public Colours {
 protected:
  void use_one_folder(const std::string& train, const std::string& val) const {
    write_config("c.yaml", str("{source: image_folder, path: train, size: 8", train, '}'),
                 str("{source: image_folder, path: train", val, '}'));
  }
  Outcome resume(const Words& more = {}) {
    return graft(Words{"train", "run", "--resume", "latest", str("train.steps=", ++steps_)} + more);
  }
  Json classes() const { return Checkpoint(newest("run").parent_path()).state().data["classes"]; }

  int steps_ = 1;
};

TEST_F(HonestData, OneSideOfASplitSettlesTheOther) {
  for (const auto& [train, val] : {std::pair{", split: train", ", split: val, val_share: 0.25"},
                                   {", split: train, val_share: 0.25, split_seed: 3", ""},
                                   {", val_share: 0.25", ", split: val"}}) {
    use_one_folder(train, val);
    const Json found = inspect({"c.yaml"});
    EXPECT_EQ(found["train"]["size"], 18);
    EXPECT_EQ(found["val"]["size"], 6);
  }
}

TEST_F(HonestData, AnOverlapIsRefusedUnlessTheDataIsTheVerySame) {
  use_one_folder(", split: train", ", split: val, val_share: 0.5");
  EXPECT_TRUE(
      fails(learn("x", {"data.train.val_share=0.1"}), 2, "10 of the 12 files of data.val are also in"));
  use_one_folder("", "");
  EXPECT_TRUE(fails(learn("x", {"data.train.val_share=0.5"}), 2, "has no effect without a split"));
  EXPECT_TRUE(succeeds(learn("same", {"train.steps=1"})));

  fs::create_symlink(here / "train/red/0.png", here / "val/red/link.png");
  const Words linked{"train.steps=1", "data.val.path=val"};
  EXPECT_TRUE(fails(learn("x", linked), 2, "val/red/link.png"));
  EXPECT_TRUE(fails(graft({"eval", "same", "data.val.path=val"}), 2, "data.allow_overlap"));
  EXPECT_TRUE(succeeds(learn("meant", linked + Words{"data.allow_overlap=true"})));
}

TEST_F(HonestData, PackedDataIsValidatedOnItsTestPart) {
  const std::string record = "\x07" + std::string(3072, 'x');
  here.write("cifar/data_batch_1.bin", record + record + record);
  here.write("cifar/test_batch.bin", record);
  write_config("c.yaml", "{source: cifar10, path: cifar}", "{source: cifar10, path: cifar}");
  EXPECT_EQ(inspect({"c.yaml"})["val"]["size"], 1);
  here.write("cifar/data_batch_2.bin", record);
  EXPECT_TRUE(
      fails(graft({"inspect", "c.yaml", "data.val.path=cifar/data_batch_2.bin"}), 2, "also in data.train"));
}

TEST_F(HonestData, ValidationTakesThePreprocessingLessItsRandomness) {
  ASSERT_TRUE(succeeds(learn("run", {"data.train={mean: 0.4, std: 0.3, size: [8, 12], resize: [10, 12], "
                                     "crop: random, flip: true, filter: bicubic}",
                                     "train.steps=8"})));
  const double stated = loss({"run",
                              "data.val={mean: 0.4, std: 0.3, size: [8, 12], resize: 10, crop: center, "
                              "flip: false, filter: bicubic}"});
  EXPECT_NEAR(series("run", "val/loss").back(), stated, 1e-6);
  for (const char* other : {"data.val.mean=0.5", "data.val.resize=8"})
    EXPECT_GT(std::abs(loss({"run", other}) - stated), 1e-4) << other;

  here.write("clips/a.wav", encode_wav(std::vector<float>(900), 1, 8000));
  write_config("c.yaml",
               "{source: audio_folder, path: clips, length: 256, crop: random, mel: {bands: 8, fft: 64}}",
               "{source: audio_folder, path: clips}");
  const Json found = inspect({"c.yaml"});
  EXPECT_EQ(found["val"]["shape.mel"], found["train"]["shape.mel"]);
  EXPECT_EQ(inspect({"c.yaml", "data.val.length=0"})["val"]["shape.audio"], Json({1, -1}));
}

TEST_F(HonestData, FilesKeepTheirSideWhileAFolderGrows) {
  use_one_folder(", split: train, val_share: 0.25", "");
  ASSERT_TRUE(succeeds(learn("run", {"train.steps=1"})));
  const auto names_in = [&](const char* side) {
    const std::vector<int64_t> table =
        values_of<int64_t>(read_safetensors(newest("run", data_file)).at(side));
    std::set<int64_t> names;
    for (size_t i = 0; i < table.size(); i += 2) names.insert(table[i]);
    return names;
  };
  const std::set<int64_t> trained = names_in("train");
  const std::set<int64_t> held_out = names_in("val");
  paint("train", {"blue", "green", "red"}, 100, 8);
  EXPECT_TRUE(fails(resume(), 2, "data.allow_changes"));
  ASSERT_TRUE(succeeds(resume({"data.allow_changes=true"})));
  EXPECT_EQ(names_in("train").size() + names_in("val").size(), 324);
  EXPECT_TRUE(std::ranges::includes(names_in("train"), trained));
  EXPECT_TRUE(std::ranges::includes(names_in("val"), held_out));
  EXPECT_TRUE(fails(resume({"data.train.split_seed=1", "data.val.split_seed=1", "data.allow_changes=false"}),
                    2, "have changed sides"));
}

TEST_F(HonestData, AResumeRefusesRelabelledFilesAndKeepsTheClassNumbers) {
  ASSERT_TRUE(succeeds(learn("run", {"train.steps=1"})));
  const auto swap = [&](const char* one, const char* other) {
    fs::rename(here / one, here / "aside");
    fs::rename(here / other, here / one);
    fs::rename(here / "aside", here / other);
  };
  swap("train/red", "train/blue");
  EXPECT_TRUE(fails(resume(), 2, "data.allow_changes"));
  swap("train/red", "train/blue");
  fs::rename(here / "train/red/0.png", here / "train/blue/moved.png");
  EXPECT_TRUE(fails(resume(), 2, "1 new, 1 gone"));
  fs::rename(here / "train/blue/moved.png", here / "train/red/0.png");

  fs::rename(here / "train", here / "elsewhere");
  EXPECT_EQ(resume({"data.train.path=elsewhere"}).err, "");
  fs::remove_all(here / "elsewhere/blue");
  ASSERT_TRUE(succeeds(resume()));
  EXPECT_EQ(classes(), Json({"blue", "green", "red"}));
}

TEST_F(HonestData, ScoresOfOtherFilesAreNotRankedTogether) {
  ASSERT_TRUE(succeeds(learn("run", {"train.steps=2", "eval.every=1", "checkpoint={every: 1, keep: 0}"})));
  ASSERT_TRUE(succeeds(graft({"average", "run", "--best", "2", "--out", "mean.safetensors"})));
  fs::remove(here / "val/red/0.png");
  ++steps_;
  ASSERT_TRUE(succeeds(resume()));
  EXPECT_TRUE(fails(graft({"average", "run", "--best", "2", "--out", "mean.safetensors"}), 2, "only 1 of"));
}

TEST_F(HonestData, NeitherAClassNorALargeShareCanVanish) {
  for (int i = 0; i < 8; ++i) here.write(str("train/red/scan", i, ".dcm"), "DICM");
  EXPECT_TRUE(fails(learn("x"), 2, "8 ending in .dcm (red/scan0.dcm"));
  EXPECT_EQ(inspect({"c.yaml"})["train"]["left_out"][0]["count"], 8);
  here.write("train/rare/0.png", "broken");
  const Outcome outcome = learn("x", {"data.train.exclude=*.dcm"});
  EXPECT_TRUE(fails(outcome, 2, "has no readable sample of the class 'rare'"));
}

TEST_F(HonestData, BadValidationFilesAreInTheResultOnAnyNumberOfRanks) {
  for (const char* name : {"val/blue/0.png", "val/red/7.png"}) here.write(name, "broken");
  ASSERT_TRUE(succeeds(learn("run", {"train.steps=1", "--nproc", "2"})));
  EXPECT_THAT(series("run", "val/bad_samples"), ElementsAre(2, 2));
  EXPECT_EQ(scores({"run"})["val/bad_samples"], 2);
}

TEST_F(HonestData, ClassNamesInLatin1AreTheSameAsInUtf8) {
  fs::rename(here / "train/green", here / "train/gr\xfcn");
  fs::rename(here / "val/green", here / "val/gr\xc3\xbcn");
  ASSERT_TRUE(succeeds(learn("run")));
  EXPECT_EQ(classes()[1], "gr\xc3\xbcn");
  EXPECT_EQ(top1({"run"}), 1);
}

TEST_F(HonestData, AValidationWritesFewFilesAndLosesNoLine) {
  paint("val", {"blue", "green", "red"}, 40);
  ASSERT_TRUE(succeeds(learn("run", {"train.steps=1", "eval={batch_size: 1, samples: false}"})));
  const std::vector<fs::path> files = list_folder(folder("run").validation() / step_name(1));
  EXPECT_EQ(files.size(), 17);
  int64_t lines = 0;
  for (const fs::path& file : files) lines += std::ranges::count(read_file(file), '\n');
  EXPECT_EQ(lines, 120);
}

TEST_F(HonestData, EveryInputGetsAResultThatNamesIt) {
  ASSERT_TRUE(succeeds(learn("run", {"train.steps=1"})));
  const std::string long_name = std::string(230, 'n') + ".png";
  for (const std::string& name : Words{"a/b.png", "a-b.png", "z.png", long_name})
    here.write("in/" + name, picture(0, 0));
  ASSERT_TRUE(succeeds(graft({"sample", "run", "--input", "in", "--out", "out"})));
  for (const char* name : {"a%2Fb.png-classes.txt", "a-b.png-classes.txt", "z-classes.txt"})
    EXPECT_TRUE(fs::exists(here / "out" / name)) << name;
  const Words entry = split(read_file(here / "out/inputs.txt"), '\t');
  EXPECT_THAT(entry.at(1), HasSubstr(long_name));
  EXPECT_THAT(read_file(here / "out" / (entry[0] + "-classes.txt")), HasSubstr(long_name));
}

}  // namespace
}  // namespace graft::core
