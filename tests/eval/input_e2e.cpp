// `graft sample --input`: the user's own files on their way to a model.
#include "support/process.h"

namespace graft::core {
namespace {

class SampleInput : public Workspace {
 protected:
  void SetUp() override { ASSERT_TRUE(succeeds(train("classifier", "run", {"train.steps=1"}))); }

  static fs::path input(const std::string& name) { return source_dir() / "tests/inputs" / name; }
  Outcome sample(const fs::path& path, const Words& more = {}) const {
    return graft(Words{"sample", "run", "--input", path, "--out", "out"} + more);
  }
  Arrays logits(const std::string& label) const {
    return read_safetensors(here / "out" / (label + "-logits.safetensors"));
  }
};

TEST_F(SampleInput, EachFileOfAFolderGetsItsOwnResults) {
  make_folder(here / "in/deep");
  fs::copy(input("images/rgb.png"), here / "in/a.png");
  fs::copy(input("images/grey.jpg"), here / "in/a.jpg");
  fs::copy(input("images/rgb.png"), here / "in/deep/b.PNG");
  write_file(here / "in/notes.txt", "passed over");
  const Outcome outcome = sample("in", {"data.val.flip=true", "data.val.crop=random_resized"});
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_THAT(outcome.out, HasSubstr("step 1\nwrote out/deep-b-note.txt"));
  EXPECT_THAT(logits("a.jpg").at("logits").shape(), ElementsAre(1, ::testing::Gt(1)));
  EXPECT_EQ(largest_error(logits("deep-b"), logits("a.png")), 0);
  EXPECT_GT(largest_error(logits("deep-b"), logits("a.jpg")), 0);
}

TEST_F(SampleInput, TensorsArriveAsTheyAreStored) {
  const Array images(DType::f32, {5, 3, 8, 8});
  std::ranges::fill(images.as<float>(), 0.25F);
  write_safetensors(here / "five.safetensors", {{"image", images}});
  ASSERT_TRUE(succeeds(sample("five.safetensors")));
  EXPECT_EQ(logits("five").at("logits").shape().front(), 5);
}

TEST_F(SampleInput, ABadFileIsNamedAndStopsNoOther) {
  make_folder(here / "in");
  fs::copy(input("images/truncated.jpg"), here / "in/a.jpg");
  fs::copy(input("images/rgb.jpg"), here / "in/b.jpg");
  EXPECT_TRUE(fails(sample("in"), 2, "in/a.jpg"));
  EXPECT_TRUE(fs::exists(here / "out/b-input.png"));

  const Outcome training = train("classifier", "sampling", {"sample.input=in", "sample.every=10"});
  ASSERT_TRUE(succeeds(training));
  EXPECT_THAT(training.err, HasSubstr("in/a.jpg"));
  EXPECT_TRUE(fs::exists(here / "sampling/samples/b-input-step-00000020.png"));
}

TEST_F(SampleInput, WhatCannotBeUsedIsRefused) {
  make_folder(here / "empty");
  write_file(here / "notes.txt", "words");
  EXPECT_TRUE(fails(sample("absent"), 2, "absent does not exist"));
  EXPECT_TRUE(fails(sample("empty"), 2, "has no pictures, clips or tensor files"));
  EXPECT_TRUE(fails(sample("notes.txt"), 2, "is not a picture, a clip or a tensor file"));
  EXPECT_TRUE(fails(sample(input("audio/pcm16.wav")), 2, "the model's data has no clips"));
  EXPECT_TRUE(fails(train("classifier", "late", {"sample.input=absent"}), 2, "absent does not exist"));
  EXPECT_TRUE(fails(graft({"sample", smoke_config(), "--input", input("images/rgb.png"), "--out", "out"}), 2,
                    "takes no input"));
}

}  // namespace
}  // namespace graft::core
