// Slips on the command line cost no file, and names cannot steer the terminal.
#include "support/process.h"

namespace graft::core {
namespace {

class Arguments : public Workspace {
 protected:
  void SetUp() override {
    const std::string picture = read_file(source_dir() / "tests/inputs/images/rgb.png");
    for (const char* name : {"photos/a/0.png", "photos/a/1.png", "elsewhere/0.png", "elsewhere/1.png"})
      here.write(name, picture);
    fs::create_directory_symlink("../elsewhere", here / "photos/b");
    here.write("base.yaml", "model: {plugin: classifier}\ntrain: {steps: 2, batch_size: 2}\n");
    here.write("c.yaml",
               "extends: base.yaml\ndata: {train: {source: image_folder, path: photos, size: 8}}\n");
  }

  void expect_refusal(const Words& command, const std::string& file) const {
    const std::string before = read_file(here / file);
    EXPECT_TRUE(fails(graft(command + Words{"--out", file}), 2, "--out would replace")) << file;
    EXPECT_EQ(read_file(here / file), before) << file;
  }
};

TEST_F(Arguments, OutReplacesOnlyAnEarlierResult) {
  ASSERT_TRUE(succeeds(train("c.yaml", "run")));
  for (const char* file : {"photos/a/0.png", "elsewhere/1.png", "c.yaml", "base.yaml"})
    expect_refusal({"inspect", "c.yaml"}, file);
  for (const char* file : {"run/config.yaml", "run/metrics.jsonl", "c.yaml"})
    expect_refusal({"average", "run", "--last", "1"}, file);
  for (int again = 0; again < 2; ++again) {
    EXPECT_TRUE(succeeds(graft({"inspect", "c.yaml", "--out", "batch.png"})));
    EXPECT_TRUE(succeeds(graft({"export", "run", "--out", "run/w.safetensors"})));
    EXPECT_TRUE(succeeds(graft({"sample", "run", "--out", "."})));
  }
  expect_refusal({"export", "run", "--weights", "./run/w.safetensors"}, "run/w.safetensors");
  expect_refusal({"probe", "c.yaml", "--weights", "run", "--batch", "run/w.safetensors"},
                 "run/w.safetensors");

  fs::copy(here / "photos/a/0.png", here / "photos/a/input.png");
  EXPECT_TRUE(fails(graft({"sample", "run", "--out", "photos/a"}), 2, "would replace photos/a/input.png"));
}

TEST_F(Arguments, AnEmptyValueIsRefused) {
  EXPECT_TRUE(fails(graft({"eval", "c.yaml", "--weights", ""}), 2, "after --weights is empty"));
  EXPECT_TRUE(fails(graft({"train", "c.yaml", "--run-dir=", "seed=1"}), 2, "--run-dir= lacks a value"));
  EXPECT_TRUE(fails(train("c.yaml", "run", {"init="}), 2, "'init=' lacks a value"));
}

TEST_F(Arguments, ControlCharactersInNamesAreShownEscaped) {
  const std::string name = "x\x1b[2J\nforged";
  const Outcome trained = train("c.yaml", name);
  here.write("photos/a/" + name + ".png", "no picture");
  for (const std::string& text : {trained.out, read_file(folder(name).log(0)), graft({"status", name}).out,
                                  graft({"inspect", "c.yaml"}).out, graft({"eval", name + "?"}).err}) {
    EXPECT_THAT(
        text, AllOf(HasSubstr(R"(x\u001b[2J\nforged)"), Not(HasSubstr("\x1b")), Not(HasSubstr("\nforged"))));
  }
}

}  // namespace
}  // namespace graft::core
