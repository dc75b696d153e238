// `graft predict` and `graft sample --separate`. The model `colours` takes red, green and blue for classes.
#include <nlohmann/json.hpp>

#include <csignal>
#include <numeric>

#include "image/image.h"
#include "support/process.h"
#include "weights/safetensors.h"

namespace graft::core {
namespace {

class Predicting : public Workspace {
 protected:
  static constexpr int red = 0;
  static constexpr int green = 1;
  static constexpr int blue = 2;

  /// A picture in which each pixel has one of the three colours.
  void paint(const std::string& name, Size size,
             const std::function<int(int64_t, int64_t)>& colour_at) const {
    const Image image(size, 3);
    for (int64_t y = 0; y < size.height; ++y) {
      for (int64_t i = 0; i < 3 * size.width; ++i) image.row(y)[i] = colour_at(i / 3, y) == i % 3 ? 255 : 0;
    }
    here.write(name, encode_png(image));
  }
  void paint(const std::string& name, int colour, Size size = {8, 8}) const {
    paint(name, size, [&](int64_t /*x*/, int64_t /*y*/) { return colour; });
  }

  /// Its data is gone afterwards, unless that is to be kept.
  void train_colours(bool keeps_data = false) const {
    paint("data/a red/1.png", red);
    paint("data/b green/2.png", green);
    paint("data/c blue/3.png", blue);
    here.write("colours.yaml",
               "model: {plugin: colours}\n"
               "data:\n"
               "  train: {source: image_folder, path: data, size: 8, crop: random_resized, flip: true, "
               "mean: 0.25, std: 2}\n"
               "  val: {source: image_folder, path: data}\n"
               "train: {steps: 1, batch_size: 2, threads: 1}\n");
    ASSERT_TRUE(succeeds(graft({"train", "colours.yaml", "--run-dir", "run"})));
    if (!keeps_data) fs::remove_all(here / "data");
  }

  Outcome predict(const std::string& input, const std::string& out, const Words& more = {}) const {
    return graft(Words{"predict", "run", "--input", input, "--out", out} + more);
  }
  std::string text(const std::string& name) const { return read_file(here / name); }
  Words entries(const std::string& name) const {
    Words names;
    for (const fs::path& entry : list_folder(here / name)) names.push_back(entry.filename());
    return names;
  }
};

TEST_F(Predicting, EachInputHasARowThoughTheTrainingDataIsGone) {
  train_colours();
  paint("in/loose.png", blue, {31, 17});
  paint("in/unknown class/deep/b.png", red, {5, 9});
  // Only the centre passes the validation's crop.
  paint("in/wide.png", {40, 8}, [](int64_t x, int64_t /*y*/) { return x >= 16 && x < 24 ? green : red; });
  here.write("in/notes.txt", "passed over");
  ASSERT_TRUE(succeeds(predict("in", "out/table.csv")));
  EXPECT_EQ(text("out/table.csv"),
            "path,label,probability\nin/loose.png,c blue,1\nin/unknown class/deep/b.png,a red,1\n"
            "in/wide.png,b green,1\n");
  EXPECT_THAT(entries("out"), ElementsAre(".table.csv.graft", "table.csv"));

  ASSERT_TRUE(succeeds(predict("in/loose.png", "one.jsonl")));
  EXPECT_EQ(parse_json(text("one.jsonl")), parse_json(R"({"path": "in/loose.png", "label": "c blue",
      "probability": 1, "probabilities": {"a red": 0, "b green": 0, "c blue": 1}})"));

  ASSERT_TRUE(succeeds(predict("in/loose.png", "means.safetensors", {"model.gives=means"})));
  const SafetensorsReader means(File::read(here / "means.safetensors"));
  EXPECT_FALSE(means.entries().contains("label"));
  EXPECT_FALSE(means.metadata().contains("classes"));
}

TEST_F(Predicting, WithoutAnInputItIsTheValidationData) {
  train_colours(/*keeps_data=*/true);
  ASSERT_TRUE(succeeds(graft({"predict", "run", "model.gives=means", "--out", "val.csv"})));
  const std::string data = here / "data";
  EXPECT_EQ(text("val.csv"), str("path,'=mean_0,'=mean_1,'=mean_2\n", data, "/a red/1.png,1,0,0\n", data,
                                 "/b green/2.png,0,1,0\n", data, "/c blue/3.png,0,0,1\n"));
}

TEST_F(Predicting, UsersTextIsNoFormulaAndSeveralLabelsAreJoined) {
  train_colours();
  paint("=in/a,\"b\";@c\n.png", {8, 8}, [](int64_t x, int64_t /*y*/) { return x < 4 ? red : green; });
  paint("=in/z\xe4.png", blue);
  const Words options{"model.gives=labels", "model.class_names=['=1+1', '+x', '-1']"};
  ASSERT_TRUE(succeeds(predict("=in", "out.csv", options)));
  EXPECT_EQ(text("out.csv"),
            "path,label\n\"'=in/a,\"\"b\"\";'@c\n.png\",\"'=1+1;'+x\"\n'=in/z\xee\xbf\xa4.png,-1\n");
  ASSERT_TRUE(succeeds(predict("=in", "out.jsonl", options)));
  EXPECT_EQ(parse_json(split(text("out.jsonl"), '\n').at(0)),
            Json({{"path", "=in/a,\"b\";@c\n.png"}, {"label", Words{"=1+1", "+x"}}}));
}

TEST_F(Predicting, ABadInputIsNamedAndStopsNoOther) {
  train_colours();
  here.write("in/a.png", "no picture");
  here.write("in/b.png", "");
  paint("in/c.png", green);
  here.write("in/d.heic", "unread");
  const Outcome outcome = predict("in", "out.csv");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("in/a.png"), HasSubstr("in/b.png"), HasSubstr("d.heic"),
                                 HasSubstr("3 of the inputs could not be used")));
  EXPECT_EQ(text("out.csv"), "path,label,probability\nin/c.png,b green,1\n");
}

TEST_F(Predicting, MasksLieOnTheirPictures) {
  train_colours();
  const auto pattern = [](int64_t x, int64_t y) {
    if (y < 6) return blue;
    return x < 18 ? red : green;
  };
  paint("in/cats/a.png", {48, 24}, pattern);
  paint("in/cats-a.png", green);
  const auto expect_mask = [&](int64_t unseen, int64_t mark) {
    const Array mask = decode_mask(text("out-masks/cats-a.png"), "the mask");
    ASSERT_THAT(mask.shape(), ElementsAre(1, 24, 48));
    std::vector<int64_t> expected;
    for (int64_t y = 0; y < 24; ++y) {
      for (int64_t x = 0; x < 48; ++x)
        expected.push_back(x < unseen || x >= 48 - unseen ? mark : pattern(x, y));
    }
    EXPECT_EQ(values_of<int64_t>(mask), expected);
  };
  const Outcome cropped = predict("in", "out.csv", {"model.gives=pictures"});
  ASSERT_TRUE(succeeds(cropped));
  EXPECT_THAT(cropped.err, HasSubstr("crop hid a part of 1 of the pictures"));
  EXPECT_EQ(text("out.csv"),
            "path,mask,image\nin/cats/a.png,out-masks/cats-a.png,out-images/cats-a.png\n"
            "in/cats-a.png,out-masks/cats-a~2.png,out-images/cats-a~2.png\n");
  EXPECT_TRUE(fails(predict("in", "out.jsonl", {"model.gives=pictures", "data.val.crop=none"}), 2,
                    "out-masks, which belongs to out.csv"));
  expect_mask(12, 255);
  const Image inverse = decode_image(text("out-images/cats-a~2.png"), "the picture");
  EXPECT_EQ(inverse.size(), (Size{8, 8}));
  EXPECT_THAT(std::vector(inverse.row(7), inverse.row(7) + 3), ElementsAre(255, 0, 255));

  fs::remove(here / "in/cats-a.png");
  ASSERT_TRUE(succeeds(predict("in", "out.csv", {"model.gives=pictures", "data.val.crop=none"})));
  expect_mask(0, 255);
  EXPECT_THAT(entries("out-masks"), ElementsAre(".graft-predictions", "cats-a.png"));

  std::vector<int> many(300);
  std::iota(many.begin(), many.end(), 0);
  fs::remove(here / "out.csv");
  ASSERT_TRUE(succeeds(
      predict("in", "out.jsonl", {"model.gives=pictures", str("model.class_names=[", join(many), ']')})));
  expect_mask(12, 65535);
}

TEST_F(Predicting, ARunOnAManifestTakesTablesWithoutLabelsAndFolders) {
  paint("in/a.png", red);
  paint("in/b.png", green, {20, 30});
  here.write("labels.csv", "file,kind\nin/a.png,first\nin/b.png,second\n");
  here.write("manifest.yaml",
             "model: {plugin: colours}\ntrain: {steps: 1, batch_size: 2, threads: 1}\n"
             "data: {train: {source: manifest, path: labels.csv, size: 8,\n"
             "  fields: {image: {column: file, type: image}, label: {column: kind, type: class}}}}\n");
  ASSERT_TRUE(succeeds(graft({"train", "manifest.yaml", "--run-dir", "run"})));
  fs::remove(here / "labels.csv");
  here.write("test.csv", "file\nin/b.png\nin/gone.png\nin/a.png\n");
  const Outcome outcome = predict("test.csv", "out.csv");
  EXPECT_TRUE(fails(outcome, 2, "1 of the inputs"));
  EXPECT_THAT(outcome.err, HasSubstr("test.csv, line 3"));
  EXPECT_EQ(text("out.csv"), "path,label,probability\nin/b.png,second,1\nin/a.png,first,1\n");
  ASSERT_TRUE(succeeds(predict("in", "out.csv")));
  EXPECT_EQ(text("out.csv"), "path,label,probability\nin/a.png,first,1\nin/b.png,second,1\n");
}

TEST_F(Predicting, ASignalLeavesNothingBehind) {
  here.write("endless.yaml",
             "model: {plugin: colours, gives: pictures}\ntrain: {steps: 1, threads: 1}\n"
             "data: {val: {source: synthetic, samples: 1000000, size: 8}}\n");
  Process process(here.path(), graft_command({"predict", "endless.yaml", "--out", "out/table.csv"}));
  ASSERT_TRUE(eventually([&] { return entries("out").size() == 3; }));
  process.signal(SIGTERM);
  EXPECT_EQ(process.wait().status, 128 + SIGTERM);
  EXPECT_THAT(entries("out"), ElementsAre());
}

TEST_F(Predicting, OnlyAnEarlierResultIsReplacedAndOnlyByAWholeOne) {
  train_colours();
  paint("in/a.png", red);
  paint("truth-masks/a.png", red);
  here.write("labels.csv", "path,label\nin/a.png,mine\n");
  EXPECT_TRUE(fails(predict("in", "labels.csv", {"model.gives=labels"}), 2,
                    "labels.csv, which is not an earlier result"));
  EXPECT_EQ(text("labels.csv"), "path,label\nin/a.png,mine\n");
  EXPECT_TRUE(fails(predict("in", "truth.csv", {"model.gives=pictures"}), 2, "would replace truth-masks"));
  EXPECT_TRUE(fails(predict("in", newest("run")), 2, "part of a checkpoint or a run"));
  EXPECT_TRUE(fails(predict("in", "out.txt"), 2, "must end in .csv, .jsonl or .safetensors"));

  ASSERT_TRUE(succeeds(predict("in", "in/out.csv")));
  paint("in/a.png", blue);
  ASSERT_TRUE(succeeds(predict("in", "in/out.csv")));
  EXPECT_TRUE(
      fails(predict("in", "in/out.csv", {"model.gives=too_few"}), 1, "a row for each of the 1 samples"));
  EXPECT_EQ(text("in/out.csv"), "path,label,probability\nin/a.png,c blue,1\n");
  EXPECT_THAT(entries("in"), ElementsAre(".out.csv.graft", "a.png", "out.csv"));

  // A table that has been corrected, or continued, is the user's.
  const std::string result = text("in/out.csv");
  for (const std::string& edited :
       Words{"path,label,probability\nin/a.png,a blue,1\n", result + "in/b.png,a red,1\n"}) {
    here.write("in/out.csv", edited);
    EXPECT_TRUE(fails(predict("in", "in/out.csv"), 2, "edited since; delete it or name another"));
    EXPECT_EQ(text("in/out.csv"), edited);
  }
  here.write("copy.csv", result);
  EXPECT_TRUE(succeeds(predict("in", "copy.csv")));
}

TEST_F(Predicting, CodesAreADataSetWithLabelsAndPaths) {
  ASSERT_TRUE(
      succeeds(train(smoke_config("vqgan"), "run", {"train.steps=1", "eval.every=0", "sample.every=0"})));
  paint("in/cat/1.png", red, {40, 50});
  paint("in/cat/2.png", red, {32, 32});
  paint("in/dog/a longer name.png", {32, 32},
        [](int64_t x, int64_t y) { return static_cast<int>((x + y) / 4 % 3); });
  ASSERT_TRUE(succeeds(predict("in", "codes.safetensors", {"eval.batch_size=2"})));
  const Arrays codes = read_safetensors(here / "codes.safetensors");
  EXPECT_THAT(codes.at("tokens").shape(), ElementsAre(3, 8, 8));
  EXPECT_THAT(values_of<int64_t>(codes.at("label")), ElementsAre(0, 0, 1));
  ASSERT_TRUE(
      succeeds(graft({"sample", "run", "--input", "in/dog", "--out", "one", "sample.tokens_only=true"})));
  const Arrays alone = read_safetensors(here / "one/a longer name-tokens.safetensors");
  EXPECT_TRUE(identical(codes.at("tokens")[2], alone.at("tokens")[0]));

  here.write("bag.yaml",
             "model: {plugin: bag}\ndata: {train: {source: tensors, path: codes.safetensors}}\n"
             "optim: {model: {lr: 0.3}}\ntrain: {steps: 40, batch_size: 3, threads: 1}\n");
  ASSERT_TRUE(succeeds(graft({"train", "bag.yaml", "--run-dir", "bag"})));
  ASSERT_TRUE(succeeds(graft({"predict", "bag", "--input", "codes.safetensors", "--out", "bag.csv"})));
  EXPECT_EQ(text("bag.csv"),
            "path,label\nin/cat/1.png,cat\nin/cat/2.png,cat\nin/dog/a longer name.png,dog\n");
  write_safetensors(here / "bare.safetensors", {{"tokens", codes.at("tokens")}});
  ASSERT_TRUE(succeeds(graft({"predict", "bag", "--input", "bare.safetensors", "--out", "bag.csv"})));
  EXPECT_EQ(text("bag.csv"),
            "path,label\nbare.safetensors:0,cat\nbare.safetensors:1,cat\nbare.safetensors:2,dog\n");
  EXPECT_TRUE(fails(graft({"predict", "bag", "--input", "codes.safetensors", "--out", "codes.safetensors"}),
                    2, "which this command reads"));
}

TEST_F(Predicting, AModelWithoutTheHookSaysSo) {
  EXPECT_TRUE(
      fails(graft({"predict", smoke_config(), "--out", "out.csv"}), 2, "'dcgan' has no predict hook"));
}

TEST_F(Predicting, SeparatePicturesAreTheTilesOfTheGrid) {
  const Words command{"sample", smoke_config(), "sample.count=5", "--out"};
  ASSERT_TRUE(succeeds(graft(command + Words{"grid"})));
  ASSERT_TRUE(succeeds(graft(command + Words{"each", "--separate", "eval.batch_size=3"})));
  EXPECT_TRUE(fails(graft(command + Words{"each", "--separate", "sample.count=4", "seed=9"}), 2,
                    "each/grid-000004.png is of an earlier result"));
  ASSERT_EQ(entries("each").size(), 5);
  const Image grid = decode_image(text("grid/grid.png"), "the grid");
  for (int64_t i = 0; i < 5; ++i) {
    const Image own = decode_image(text(str("each/grid-00000", i, ".png")), "a sample");
    ASSERT_EQ(own.size(), (Size{32, 32}));
    int furthest = 0;
    for (int64_t y = 0; y < 32; ++y) {
      const uint8_t* tile = grid.row(2 + (34 * (i / 2)) + y) + (3 * (2 + (34 * (i % 2))));
      for (int64_t x = 0; x < 96; ++x) furthest = std::max(furthest, std::abs(tile[x] - own.row(y)[x]));
    }
    EXPECT_LE(furthest, 1) << i;
  }
}

TEST_F(Predicting, AClassifiersTextsAreNumberedAcrossBatches) {
  ASSERT_TRUE(succeeds(graft({"sample", smoke_config("averaging"), "sample.count=4", "eval.batch_size=2",
                              "--separate", "--out", "out"})));
  Words headings;
  for (const std::string& line : split(text("out/classes.txt"), '\n')) {
    if (line.starts_with("sample")) headings.push_back(split(line, ',').front());
  }
  EXPECT_THAT(headings, ElementsAre("sample 0", "sample 1", "sample 2", "sample 3"));
}

TEST_F(Predicting, SeparateClipsDoNotDependOnTheBatchSize) {
  const Words command{"sample", smoke_config("diffwave"), "sample.count=9", "data.val.samples=4",
                      "--separate"};
  const Outcome outcome = graft(command + Words{"--out", "by1", "eval.batch_size=1"});
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_THAT(outcome.err, HasSubstr("data.val has only 4"));
  fs::copy(here / "by1", here / "by8");
  here.write("by8/audio-000003.wav", "of an earlier result with as many samples");
  ASSERT_TRUE(succeeds(graft(command + Words{"--out", "by8"})));
  EXPECT_EQ(entries("by8").size(), 8);
  for (int i = 0; i < 4; ++i) {
    const std::string name = str("/audio-00000", i, ".wav");
    EXPECT_EQ(text("by1" + name), text("by8" + name)) << name;
  }
  EXPECT_NE(text("by8/audio-000001.wav"), text("by8/audio-000002.wav"));
}

}  // namespace
}  // namespace graft::core
