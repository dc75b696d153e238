// The source `manifest`: tables as people save them, and what is said of those that are wrong.
#include "tables_support.h"

namespace graft::core {
namespace {

class Manifest : public TableData {
 protected:
  void SetUp() override {
    TableData::SetUp();
    for (int level = 1; level <= 3; ++level) here.write(str("pictures/", level, ".png"), plain_png(level));
  }

  /// The options for a table of this content.
  std::string table(const std::string& text, const std::string& fields = "label: {column: species}",
                    const std::string& ending = ".csv") {
    const std::string name = str(tables_++, ending);
    here.write(name, text);
    return str("source: manifest, path: ", name, ", fields: {", fields, '}');
  }

  std::string birds(const std::string& text, const std::string& ending = ".csv") {
    return table(text, "image: {column: file}, label: {column: species}, mass: {type: number}", ending);
  }

  void expect_the_clean_table(const std::string& text, const std::string& ending = ".csv") {
    SCOPED_TRACE(text);
    const Dataset& data = training(birds(text, ending));
    EXPECT_THAT(classes(data), ElementsAre("crow", "owl"));
    EXPECT_THAT(field<int64_t>(data, "label"), ElementsAre(1, 0, 1));
    EXPECT_THAT(field<float>(data, "mass"), ElementsAre(1.5, 20, 1250));
    for (int64_t i = 0; i < 3; ++i) EXPECT_EQ(data.get(i, Key(0)).image.value_or(Image()).row(0)[0], i + 1);
  }

 private:
  int tables_ = 0;
};

TEST_F(Manifest, ReadsATableAsSpreadsheetsSaveIt) {
  for (const char* text :
       {"file,species,mass\npictures/1.png,owl,1.5\npictures/2.png,crow,20\npictures/3.png,owl,1250",
        "\xEF\xBB\xBF"
        "File;Species;MASS\r\npictures\\1.png;owl;1,5\r\n;;\r\n\r\npictures\\2.png;crow;20\r\npictures\\3."
        "png;owl;1.250,0\r\n",
        "Birds, and their "
        "files\n\nmass\tfile\tspecies\t\n1.5\tpictures/1.png\towl\n20\t./pictures/"
        "2.png\tcrow\t\t\n1,250\tpictures/3.png\tOwl \t\n",
        "sep=;\rfile; species; mass\r\"pictures/1.png\"; owl; 1.5\rfile; species; "
        "mass\rpictures/2.png;crow;2e1\rpictures/3.png;owl;+1250\r",
        "file,note,species,mass\npictures/1.png,\"two\nlines, "
        "\"\"quoted\"\"\",owl,1.5\npictures/2.png,,crow,20\npictures/3.png,5\",owl,1250\n"})
    expect_the_clean_table(text);
  expect_the_clean_table(
      "\xEF\xBB\xBF"
      R"({"file": "pictures/1.png", "species": "owl", "mass": 1.5})"
      "\r\n\n"
      R"({"Species": "crow", "file": "pictures/2.png", "mass": 20, "more": {}})"
      "\n"
      R"({"file": "pictures/3.png", "species": "owl", "mass": "1250"})",
      ".jsonl");
}

TEST_F(Manifest, NamesWhatIsWrongWithItsLine) {
  const std::string top = "Title\nfile,species,mass,note\npictures/1.png,owl,1,\"two\nlines\"\n\n";
  for (const auto& [row, cause] : std::vector<std::pair<std::string, std::string>>{
           {"pictures/9.png,owl,1,", "line 6: there is no file " + (here / "pictures/9.png").string()},
           {"pictures/2.png,,1,", "line 6: the column 'species' has no class"},
           {"pictures/2.png,owl", "line 6: it has 2 cells, but the header has 4"},
           {"pictures/2.png,snowy,owl,1,x", "line 6: it has 5 cells"},
           {"pictures/2.png,owl,heavy,", "line 6: the column 'mass' has 'heavy', where a number is needed"},
           {"pictures/2.png,owl,nan,", "line 6: the column 'mass' has 'nan'"},
           {"pictures/2.png,owl,\"1,250\",", "line 6: '1,250' may have a decimal comma"},
           {"pictures/2.png,\xE9meu,1,", "line 6: its text is not in UTF-8"},
           {"pictures/2.png,owl,1,\"open\npictures/3.png,owl,1,", "line 6: a quotation mark is not closed"},
           {"pictures/2.png,owl,1,\"a\npictures/3.png,owl,1,\"b", "line 6: a quotation mark is not closed"},
           {"pictures/2.png,owl;crow,1,\npictures/3.png,crow,1,",
            "line 6: 'owl;crow' looks like several classes"}})
    EXPECT_THAT(refusal(birds(top + row + '\n')), HasSubstr(cause));

  EXPECT_THAT(refusal(birds("Title\nfile,kind,mass\n")),
              HasSubstr("line 2: there is no column 'species', which fields.label.column names"));
  EXPECT_THAT(refusal(table("species\nowl\nemu\n", "label: {column: species, classes: [owl, crow]}")),
              HasSubstr("line 3: the class 'emu' is none of 'owl', 'crow'"));
  EXPECT_THAT(refusal(table("{\"species\": 1}\n{\"species\": \n", "label: {column: species}", ".jsonl")),
              HasSubstr("line 2: it is not one whole JSON"));
  EXPECT_THAT(refusal(table(std::string("\xFF\xFEs\0p\0", 6))), HasSubstr("is not UTF-8 text"));

  here.write("val.csv", "species\nowl\nemu\n");
  DataSets& both = open(str("train: {", table("species\nowl\ncrow\n"), "}, val: {path: val.csv}"));
  EXPECT_THAT(input_error([&] { both.val(); }),
              AllOf(HasSubstr("the class 'emu'"), HasSubstr("val.csv, line 3")));

  EXPECT_EQ(training(birds(top + "pictures/2.png,,1,\n") + ", skip_bad_rows: true").size(), 1);
  here.write("pictures/2.png", "no picture");
  const Dataset& damaged = training(birds(top + "pictures/2.png,owl,1,\n"));
  EXPECT_THAT(input_error([&] { damaged.get(1, Key(0)); }), HasSubstr("line 6: pictures/2.png"));
}

TEST_F(Manifest, NumbersItsClassesByValueOrAsListed) {
  const Dataset& numbers = training(table("species\n10\n2.0\n-1\n2\n"));
  EXPECT_THAT(classes(numbers), ElementsAre("-1", "2", "10"));
  EXPECT_THAT(field<int64_t>(numbers, "label"), ElementsAre(2, 1, 0, 1));
  const Dataset& listed =
      training(table("species\nCrow\n0\nowl\n", "label: {column: species, classes: [owl, emu, crow]}"));
  EXPECT_THAT(field<int64_t>(listed, "label"), ElementsAre(2, 0, 0));
  EXPECT_THAT(listed.description()["class_counts"], ElementsAre(2, 0, 1));
  const Dataset& reals =
      training(table("species\n1.0\n2.0\n", "label: {column: species, classes: ['1.0', '2.0', '3.0']}"));
  EXPECT_THAT(field<int64_t>(reals, "label"), ElementsAre(0, 1));
}

TEST_F(Manifest, TakesSpellingsOfOneNameForOneClass) {
  const Dataset& data = training(table("species\némeu\nÉmeu\ne\xCC\x81meu.\némeu\nAB-\nAB\nab\n"));
  EXPECT_THAT(classes(data), ElementsAre("AB", "AB-", "ab", "émeu"));
  EXPECT_THAT(field<int64_t>(data, "label"), ElementsAre(3, 3, 3, 3, 1, 0, 2));
}

TEST_F(Manifest, ForPredictionsNeedsNoTargetsAndKeepsABadRowInItsPlace) {
  DataSets& run = open(str("train: {", birds("file,species,mass\npictures/1.png,owl,1\n"), '}'));
  const Dataset& input =
      run.for_prediction(here.write("new.csv", "file,species\npictures/2.png,\n,owl\npictures/3.png,emu\n"));
  const Batch batch = plain_batch(input, Key(0), {0, input.size()});
  EXPECT_THAT(batch.indices, ElementsAre(0, 2));
  ASSERT_EQ(batch.bad.size(), 1);
  EXPECT_THAT(batch.bad[0].reason, HasSubstr("new.csv, line 3: the column 'file' is empty"));
}

TEST_F(Manifest, ForPredictionsTakesTheFilesBesideTheTableOrElseThoseOfTheRun) {
  DataSets& run = open(str("train: {", table("file\n1.png\n", "image: {column: file}"), ", root: pictures}"));
  here.write("new/1.png", plain_png(77));
  for (const auto& [name, level] : {std::pair{"new/table.csv", 77}, {"test.csv", 1}}) {
    const Dataset& input = run.for_prediction(here.write(name, "file\n1.png\n"));
    EXPECT_EQ(input.get(0, Key(0)).image.value_or(Image()).row(0)[0], level);
  }
}

TEST_F(Manifest, HasSeveralLabelsByASeparatorAListOrColumns) {
  for (const std::string& options :
       {table("id,tags\n1,b; a\n2\n3,b\n", "label: {column: tags, separator: ';'}"),
        table("a,b\n1,TRUE\n0,0.0\n,x\n", "label: {column: [a, b]}"),
        table("{\"label\": [\"b\", \"a\"]}\n{\"label\": []}\n{\"label\": [\"b\"]}", "label: {type: class}",
              ".jsonl")}) {
    const Dataset& data = training(options);
    EXPECT_EQ(data.description()["multi_label"], 1);
    EXPECT_THAT(classes(data), ElementsAre("a", "b"));
    EXPECT_THAT(field<float>(data, "label"), ElementsAre(1, 1, 0, 0, 0, 1));
  }
}

TEST_F(Manifest, GivesTextsAsTokens) {
  const std::string text = "text\nab\n\"a,cd\"\n";
  const Arrays padded = everything(training(table(text, "text: {type: text}")));
  EXPECT_THAT(values_of<int64_t>(padded.at("text")), ElementsAre('a', 'b', 0, 0, 'a', ',', 'c', 'd'));
  EXPECT_THAT(values_of<int64_t>(padded.at("text_mask")), ElementsAre(1, 1, 0, 0, 1, 1, 1, 1));
  const Arrays cut = everything(training(table(text, "text: {length: 3}")));
  EXPECT_THAT(values_of<int64_t>(cut.at("text")), ElementsAre('a', 'b', 0, 'a', ',', 'c'));
  EXPECT_THAT(values_of<int64_t>(cut.at("text_length")), ElementsAre(2, 3));
  EXPECT_THAT(
      field<int64_t>(training(table("text\n\"a\n\"b\n", "text: {type: text}") + ", quoting: false"), "text"),
      ElementsAre('"', 'a', '"', 'b'));
}

TEST_F(Manifest, FollowsItsSplitColumnAndNeverUsesTestRows) {
  const auto sides = [&](const std::string& rows) {
    DataSets& data =
        open(str("train: {", table("x,Split\n" + rows, "x: {type: number}"), "}, val: {split: val}"));
    return std::pair{field<float>(data.train(), "x"), field<float>(data.val(), "x")};
  };
  const auto [train, val] = sides("1,train\n2,Valid\n3,test\n4,train\n");
  EXPECT_THAT(train, ElementsAre(1, 4));
  EXPECT_THAT(val, ElementsAre(2));
  const auto [rest, held_out] = sides("1,train\n2,train\n30,test\n");
  EXPECT_EQ(rest.size() + held_out.size(), 2);
  EXPECT_EQ(rest.at(0) + held_out.at(0), 3);
  EXPECT_THAT(input_error([&] { sides("1,train\n2,holdout\n"); }), HasSubstr("line 3: 'holdout' is neither"));

  const std::string parts =
      table("{\"x\": 1}\n{\"x\": 2, \"split\": \"test\"}\n", "x: {type: number}", ".jsonl");
  EXPECT_THAT(refusal(parts), HasSubstr("is divided into parts"));
  EXPECT_THAT(field<float>(training(parts + ", split: test"), "x"), ElementsAre(2));
  EXPECT_THAT(refusal(table("x\n1\n2\n", "x: {type: number}") + ", split: test"),
              HasSubstr("has no such part"));
}

TEST_F(Manifest, RefusesAFileThatIsInBothTables) {
  fs::create_directory_symlink("pictures", here / "linked");
  here.write("linked/val.csv", "file,species,mass\n3.png,owl,1\n2.png,owl,1\n");
  DataSets& data =
      open(str("train: {", birds("file,species,mass\npictures/1.png,owl,1\npictures/2.png,owl,1\n"),
               "}, val: {path: linked/val.csv}"));
  EXPECT_THAT(input_error([&] { data.val(); }),
              AllOf(HasSubstr("1 of the 2 files"), HasSubstr("line 3: 2.png")));
}

TEST_F(Manifest, CountsLinesAcrossBlocksAndKeepsALargeTableInTheCache) {
  std::string text = "x,note\r\n";
  constexpr int rows = 160'000;
  for (int i = 0; i < rows; ++i) text += std::to_string(i) + ",\"" + std::string(100, 'n') + "\r\n\"\r\n";
  const std::string options = table(text, "x: {type: number}");
  for (int opening = 0; opening < 2; ++opening) {
    const Dataset& data = training(options);
    ASSERT_EQ(data.size(), rows);
    EXPECT_THAT(values_of(data.get(rows - 1, Key(0)).fields.at("x")), ElementsAre(rows - 1));
    EXPECT_THAT(data.name_of(rows - 1), HasSubstr(str("line ", 2 * rows)));
  }
  EXPECT_EQ(list_folder(here / ".cache/graft/sources").size(), 1);
  here.write("0.csv", text + "last,\r\n");
  EXPECT_THAT(refusal(options), HasSubstr(str("line ", (2 * rows) + 2, ": the column 'x' has 'last'")));
}

}  // namespace
}  // namespace graft::core
