// Stratified splits, and drawing the classes equally often.
#include "tables_support.h"

namespace graft::core {
namespace {

class UnevenClasses : public TableData {
 protected:
  /// Rows 0 to count - 1, in reverse order. A tenth are rare, and three tenths usual.
  void write_rows(int count, const std::string& more = "") const {
    std::string text = "x,label\n" + more;
    for (int x = count - 1; x >= 0; --x) {
      text +=
          str(x, ',',
              std::array{"rare", "usual", "common"}.at(x % 10 == 0 ? 0 : 1 + static_cast<size_t>(x % 10 > 3)),
              '\n');
    }
    here.write("rows.csv", text);
  }
  DataSets& divided(const DataHistory& history = {}) {
    return open(str("train: {", source, "}, val: {split: val, val_share: 0.2}"), history);
  }
  static std::set<float> members(const Dataset& data) {
    const std::vector<float> all = field<float>(data, "x");
    return {all.begin(), all.end()};
  }

  static constexpr const char* source =
      "source: manifest, path: rows.csv, fields: {x: {type: number}, label: {type: class}}";
};

TEST_F(UnevenClasses, EachGivesItsShareAndNoRowChangesSidesAsTheTableGrows) {
  write_rows(100);
  DataSets& first = divided();
  EXPECT_THAT(first.train().description()["class_counts"], ElementsAre(48, 8, 24));
  const std::set<float> trained = members(first.train());
  const std::set<float> held_out = members(first.val());
  EXPECT_EQ(held_out.size(), 20);
  EXPECT_TRUE(std::ranges::none_of(held_out, [&](float x) { return trained.contains(x); }));

  write_rows(1000, "-1,a new class\n");
  DataSets& later = divided({.description = first.train().description(), .config = Json::object()});
  EXPECT_TRUE(std::ranges::includes(members(later.train()), trained));
  EXPECT_TRUE(std::ranges::includes(members(later.val()), held_out));
  EXPECT_EQ(later.train().size() + later.val().size(), 1001);
}

TEST_F(UnevenClasses, ARepeatedRowStaysOnOneSideWhateverItsClass) {
  std::string repeats;
  for (int x = 0; x < 100; x += 2) repeats += str(x, ",other\n");
  write_rows(100, repeats);
  DataSets& data = divided();
  const std::set<float> trained = members(data.train());
  EXPECT_GT(data.val().size(), 10);
  EXPECT_TRUE(std::ranges::none_of(members(data.val()), [&](float x) { return trained.contains(x); }));
}

TEST_F(UnevenClasses, AResumeNoticesARowWithAnotherClass) {
  write_rows(100, "-1,rare\n");
  const std::string yaml = str("train: {", source, '}');
  DataSets& first = open(yaml);
  const Arrays before = first.fingerprints();
  const DataHistory history{
      .description = first.train().description(),
      .config = {{"train", {{"source", "manifest"}, {"path", (here / "rows.csv").string()}}}}};
  open(yaml, history).check_changes(before);
  write_rows(100, "-1,usual\n");
  EXPECT_THAT(input_error([&] { open(yaml, history).check_changes(before); }), HasSubstr("another class"));
}

TEST_F(UnevenClasses, AFolderIsStratifiedToo) {
  for (int i = 0; i < 50; ++i) here.write(str(i < 10 ? "d/a/" : "d/b/", i, ".png"), plain_png(i));
  for (int seed = 0; seed < 5; ++seed) {
    DataSets& data =
        open(str("train: {source: image_folder, path: d}, val: {split: val, val_share: 0.2, "
                 "split_seed: ",
                 seed, '}'));
    EXPECT_THAT(data.train().description()["class_counts"], ElementsAre(8, 32));
    EXPECT_EQ(data.val().size(), 10);
  }
  EXPECT_THAT(input_error([&] { open("train: {source: image_folder, path: d}, val: {size: 4}"); }),
              HasSubstr("data.val names no data"));
}

TEST_F(UnevenClasses, SmallOnesShareTheRemainder) {
  std::string text = "x,label\n";
  for (int x = 0; x < 60; ++x) text += str(x, ',', x / 3, '\n');
  here.write("rows.csv", text);
  const std::vector<int64_t> labels = field<int64_t>(divided().val(), "label");
  EXPECT_EQ(labels.size(), 12);
  EXPECT_EQ(std::set(labels.begin(), labels.end()).size(), 12);
}

TEST_F(UnevenClasses, ComeEquallyOftenWhenBalanced) {
  write_rows(90);
  const Dataset& data = open(str("balance: true, train: {", source, '}')).train();
  const DataOrder order{Key(1), data.size(), 30, true};
  std::map<int64_t, int> by_class;
  std::map<float, int> by_row;
  for (int64_t number = 0; number < 6; ++number) {
    const DataPosition position = order.advance({}, number);
    const Arrays whole = training_batch(data, order, position, {0, 30}).fields;
    for (const int64_t label : whole.at("label").as<int64_t>()) ++by_class[label];
    for (const float x : whole.at("x").as<float>()) ++by_row[x];
    EXPECT_EQ(training_batch(data, order, position, {17, 13}).fields.at("x").as<float>()[0],
              whole.at("x").as<float>()[17]);
  }
  EXPECT_EQ(by_class, (std::map<int64_t, int>{{0, 60}, {1, 60}, {2, 60}}));
  EXPECT_EQ(by_row.size(), 90);  // The 54 common rows have all come within 60 draws.
}

}  // namespace
}  // namespace graft::core
