// A run on a table, from its start to its predictions, and what becomes of it when the data changes or moves.
#include "support/colours.h"

namespace graft::core {
namespace {

class RunOnATable : public Colours {
 protected:
  void SetUp() override {
    Colours::SetUp();
    write_table("labels.csv", "train");
    write_config("c.yaml",
                 "{source: manifest, path: labels.csv, size: 8, fields: {image: {column: file}, label: "
                 "{column: colour}}}",
                 "{split: val, val_share: 0.25}");
  }

  /// `shift` gives each picture a later colour's name.
  void write_table(const std::string& name, const std::string& folder, size_t shift = 0) const {
    const Words names{"blue", "green", "red"};
    std::string text = "file,colour\n";
    for (size_t i = 0; i < 24; ++i)
      text += str(folder, '/', names[i % 3], '/', i / 3, ".png,", names[(i + shift) % 3], '\n');
    here.write(name, text);
  }
};

TEST_F(RunOnATable, ScoresAndPredictsOnlyWhatItShould) {
  ASSERT_TRUE(succeeds(learn("run", {"data.balance=true"})));
  EXPECT_EQ(top1({"run"}), 1);

  write_table("test.csv", "val");
  EXPECT_TRUE(fails(graft({"eval", "run", "data.val.path=test.csv"}), 2, "set data.val.split=all"));
  EXPECT_EQ(top1({"run", "data.val.path=test.csv", "data.val.split=all"}), 1);
  ASSERT_TRUE(succeeds(graft({"predict", "run", "--input", "test.csv", "--out", "p.csv"})));
  EXPECT_THAT(read_file(here / "p.csv"),
              AllOf(HasSubstr("val/blue/0.png,blue,"), HasSubstr("val/red/7.png,red,")));

  write_table("labels.csv", "train", 1);
  EXPECT_TRUE(fails(graft({"eval", "run"}), 2, "rows that the model was trained on"));
}

TEST_F(RunOnATable, ResumesExactlyAfterItsDataHasMoved) {
  const Words settings{"train.steps=6", "checkpoint.every=3", "data.balance=true",
                       "optim.model.ema.decay=0.9"};
  ASSERT_TRUE(succeeds(learn("whole", settings)));
  copy_up_to(3, "whole", "resumed");
  make_folder(here / "moved");
  for (const char* name : {"train", "labels.csv"}) fs::rename(here / name, here / "moved" / name);
  ASSERT_TRUE(
      succeeds(graft({"train", "resumed", "--resume", "latest", "data.train.path=moved/labels.csv"})));
  EXPECT_EQ(newest_hash("resumed"), newest_hash("whole"));
  EXPECT_EQ(series("resumed", "val/loss").back(), series("whole", "val/loss").back());
}

}  // namespace
}  // namespace graft::core
