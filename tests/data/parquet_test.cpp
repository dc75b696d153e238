// The source `parquet`, on files that tests/inputs/tables/make.py wrote with pyarrow.
#include "tables_support.h"

namespace graft::core {
namespace {

class ParquetData : public TableData {
 protected:
  void SetUp() override {
    TableData::SetUp();
    fs::copy(source_dir() / "tests/inputs/tables/hub", here / "hub", fs::copy_options::recursive);
  }

  DataSets& both() {
    return open(
        "train: {source: parquet, path: hub, fields: {image: {type: image}, label: {type: class}}}, val: "
        "{split: val}");
  }
};

TEST_F(ParquetData, IsReadAsTheHubLaysItOut) {
  DataSets& data = both();
  ASSERT_EQ(data.train().size(), 20);
  EXPECT_THAT(classes(data.train()), ElementsAre("dog", "cat"));
  for (int64_t i = 19; i >= 0; --i) {
    const Sample sample = data.train().get(i, Key(0));
    EXPECT_EQ(sample.image.value_or(Image()).row(0)[0], i);
    EXPECT_THAT(values_of<int64_t>(sample.fields.at("label")), ElementsAre(i % 2));
  }
  EXPECT_THAT(names(data.val()), ElementsAre("20.png", "21.png", "22.png", "23.png"));
  EXPECT_THAT(names(data.for_prediction(here / "hub/data/test-*")),
              ElementsAre("30.png", "31.png", "32.png"));

  fs::remove(here / "hub/data/validation-00000-of-00001.parquet");
  DataSets& held_out = both();
  EXPECT_EQ(held_out.train().size(), 18);
  EXPECT_THAT(field<int64_t>(held_out.val(), "label"), ::testing::UnorderedElementsAre(0, 1));
}

TEST_F(ParquetData, HasListsDictionariesAndTexts) {
  const Arrays rows =
      everything(training("source: parquet, path: hub/data/validation-*, fields: {label: {column: tags}, "
                          "kind: {type: class}, point: {type: number}, caption: {type: text}}"));
  EXPECT_THAT(values_of(rows.at("label")), ElementsAre(1, 1, 0, 0, 1, 0, 1, 1));
  EXPECT_THAT(values_of<int64_t>(rows.at("kind")), ElementsAre(0, 1, 0, 1));
  EXPECT_THAT(values_of(rows.at("point")[1]), ElementsAre(5.25, -21));
  EXPECT_THAT(values_of<int64_t>(rows.at("caption")[3]), ElementsAre('n', 'o', '.', ' ', '2', '3'));
}

TEST_F(ParquetData, NamesWhatIsWrong) {
  const std::string labelled = ", source: parquet, fields: {label: {type: class}}";
  EXPECT_THAT(refusal("path: hub" + labelled), HasSubstr("is divided into parts"));
  EXPECT_THAT(refusal("path: hub/data/test-*" + labelled),
              HasSubstr("00001.parquet, row 1: the column 'label' has no class"));
  EXPECT_THAT(refusal("source: parquet, path: hub, split: train, fields: {label: {column: animal}}"),
              HasSubstr("there is no column 'animal'"));
  const fs::path shard = here / "hub/data/train-00001-of-00002.parquet";
  write_file(shard, read_file(shard).substr(0, 900));
  EXPECT_THAT(refusal("path: hub, split: train" + labelled),
              HasSubstr("00001-of-00002.parquet: it cannot be read as Parquet"));
  fs::remove(shard);
  EXPECT_THAT(refusal("path: hub, split: train" + labelled), HasSubstr("only 1 of the 2 files"));
}

}  // namespace
}  // namespace graft::core
