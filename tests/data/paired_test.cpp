// The source `paired_folders`, and masks in the forms that people have them.
#include "tables_support.h"

namespace graft::core {
namespace {

class PairedFolders : public TableData {
 protected:
  static std::string pairs(const std::string& mask = "") {
    return str("source: paired_folders, fields: {image: {folder: images}, mask: {folder: masks", mask, "}}");
  }

  /// The first row of a mask's classes.
  std::vector<int64_t> read_mask(const std::string& bytes, const std::string& options = "") {
    here.write("images/a.png", plain_png(9));
    here.write("masks/a.png", bytes);
    std::vector<int64_t> mask = field<int64_t>(training(pairs(options)), "mask");
    mask.resize(4);
    return mask;
  }
  static std::string stored_mask(const std::string& name) {
    return read_file(source_dir() / "tests/inputs/tables" / name);
  }
  static std::string mask_of(const std::array<int, 4>& row) {
    return png({4, 4}, [&](int64_t x, int64_t /*y*/) { return row.at(static_cast<size_t>(x)); });
  }
};

TEST_F(PairedFolders, ReadsAMasksClassesHoweverTheyAreStored) {
  for (const char* name : {"palette.png", "palette.tif"})
    EXPECT_THAT(read_mask(stored_mask(name)), ElementsAre(0, 1, 2, 255)) << name;
  for (const char* name : {"deep.png", "deep.tif", "spread.png", "colours.png"})
    EXPECT_THAT(read_mask(stored_mask(name)), ElementsAre(0, 1, 2, 0)) << name;
  EXPECT_THAT(read_mask(stored_mask("palette.png"), ", values: ['#008000', '#800000', 0], ignore: '#e0e0c0'"),
              ElementsAre(2, 1, 0, 255));
  EXPECT_THAT(read_mask(mask_of({0, 255, 255, 0})), ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(read_mask(mask_of({0, 255, 255, 0}), ", classes: [field, road]"), ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(read_mask(mask_of({1, 2, 3, 1}), ", classes: [pet, ground, edge]"), ElementsAre(0, 1, 2, 0));
  EXPECT_THAT(read_mask(mask_of({1, 2, 3, 255}), ", classes: [pet, ground, edge]"),
              ElementsAre(0, 1, 2, 255));
  EXPECT_THAT(read_mask(mask_of({0, 1, 200, 255}), ", threshold: 128, ignore: 200"),
              ElementsAre(0, 0, 255, 1));
  EXPECT_THAT(read_mask(mask_of({0, 3, 254, 255}), ", threshold: 128"), ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(input_error([&] { read_mask(mask_of({0, 3, 254, 255})); }), HasSubstr("threshold=128"));
  EXPECT_THAT(input_error([&] { read_mask(mask_of({0, 1, 7, 1}), ", classes: [a, b]"); }),
              HasSubstr("masks/a.png has the value 7"));
}

TEST_F(PairedFolders, MovesAMaskWithItsPicture) {
  const auto corner = [](int64_t x, int64_t y) { return x < 16 && y < 8 ? 255 : 0; };
  here.write("images/a.png", png({48, 32}, corner));
  here.write("masks/a.png", png({48, 32}, corner));
  const Dataset& data =
      training(pairs() + ", size: 24, resize: 32, crop: random, flip: true, channels: 1, cache: true");
  std::set<std::vector<int64_t>> seen;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const Sample sample = data.get(0, Key(seed));
    std::vector<int64_t> expected;
    for (const uint8_t level : values_of<uint8_t>(sample.image.value_or(Image()).pixels))
      expected.push_back(level / 255);
    EXPECT_EQ(values_of<int64_t>(sample.fields.at("mask")), expected);
    seen.insert(expected);
  }
  EXPECT_GT(seen.size(), 5);

  here.write("masks/a.png", png({24, 24}, corner));
  EXPECT_THAT(refusal(pairs() + ", size: 24"),
              HasSubstr("32 pixels high and 48 wide, but its 'mask' is [24, 24]"));
}

TEST_F(PairedFolders, PairsByStemAndNamesWhatIsLeftOver) {
  for (const char* stem : {"a", "b.1", "more/a"}) {
    here.write(str("images/", stem, ".PNG"), plain_png(9));
    here.write(str("masks/", stem, "_mask.png"), mask_of({0, 1, 0, 1}));
  }
  here.write("images/README.txt", "notes");
  EXPECT_THAT(refusal(pairs()), HasSubstr("Set fields.mask.suffix=_mask."));
  const Dataset& data = training(pairs(", suffix: _mask"));
  EXPECT_THAT(names(data), ElementsAre("a.PNG", "b.1.PNG", "more/a.PNG"));
  EXPECT_EQ(data.inventory().left_out.count(SkipReason::companion), 1);

  here.write("images/c.png", plain_png(9));
  EXPECT_THAT(refusal(pairs(", suffix: _mask")),
              HasSubstr("'c' has no file in " + (here / "masks").string()));
  EXPECT_EQ(training(pairs(", suffix: _mask") + ", skip_bad_rows: true").size(), 3);
}

TEST_F(PairedFolders, MayShareOneFolder) {
  here.write("all/x.png", plain_png(9));
  here.write("all/x_clean.png", plain_png(51));
  here.write("all/x.txt", "hi\r\n");
  const Dataset& data = training(
      "source: paired_folders, path: all, fields: {image: {folder: .}, text: {folder: .}, target: {folder: "
      "., type: image, suffix: _clean}}");
  ASSERT_EQ(data.size(), 1);
  EXPECT_THAT(field<int64_t>(data, "text"), ElementsAre('h', 'i'));
  EXPECT_EQ(field<float>(data, "target"), std::vector(16, 0.2F));
}

}  // namespace
}  // namespace graft::core
