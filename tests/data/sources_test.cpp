// What the sources make of files as people really have them, and of arrays that are not 8-bit pictures.
#include <numeric>

#include "data_support.h"

namespace graft::core {
namespace {

std::string grey_png(uint8_t level) {
  const Image image({4, 4}, 1);
  std::ranges::fill(image.pixels.as<uint8_t>(), level);
  return encode_png(image);
}

/// The level of each sample's first pixel.
std::vector<int> first_levels(const Opened& opened) {
  std::vector<int> levels;
  levels.reserve(static_cast<size_t>(opened.data.size()));
  for (int64_t i = 0; i < opened.data.size(); ++i)
    levels.push_back(opened.data.get(i, Key(0)).image.value_or(Image()).row(0)[0]);
  return levels;
}

Array counting_floats(const Shape& shape) {
  const Array array(DType::f32, shape);
  std::iota(array.as<float>().begin(), array.as<float>().end(), 0.0F);
  return array;
}

TEST(Classes, AreMatchedByNameOrSynonymAndNeverByGuess) {
  const ClassNames known{"tabby, tabby cat", "crane", "crane", "Golden retriever", "a", "A"};
  EXPECT_THAT(find_classes({"golden_retriever", "tabby-cat", "crane", "A", "dog"}, known),
              ElementsAre(3, 0, -1, 5, -1));
  EXPECT_THAT(find_classes({"Cat", "cat"}, {"dog", "cat"}), ElementsAre(-1, 1));
  EXPECT_THAT(match_classes(numbered_classes(3), true, {"0", "1", "10", "2"}).value_or(ClassMap()).labels,
              ElementsAre(0, 1, 3));
  EXPECT_FALSE(match_classes({"cat", "dog"}, false, numbered_classes(2)));
  EXPECT_FALSE(match_classes({"1", "2"}, false, {"cat", "dog", "eel"}));
  EXPECT_THAT(values_of(ClassMap{{"a", "b", "c"}, {2, 0}}.apply(floats({2}, {0.25, 0.75}))),
              ElementsAre(0.75, 0, 0.25));
}

TEST(Classes, AFileOfNamesIsReadAsSavedOrRefusedWithItsCause) {
  const Scratch scratch;
  const auto read = [&](const std::string& text) { return read_class_names(scratch.write("c", text), 2); };
  for (const char* text : {"cat\ngr\xc3\xbcn", "cat\rgr\xfcn\r", "\xef\xbb\xbf cat \r\n\r\ngr\xc3\xbcn\r\n"})
    EXPECT_THAT(read(text), ElementsAre("cat", "gr\xc3\xbcn"));
  EXPECT_THAT(input_error([&] { read(""); }), HasSubstr("is empty"));
  EXPECT_THAT(input_error([&] { read("cat, dog"); }), HasSubstr("has 1 names, but the labels go up to 1"));
  EXPECT_THAT(input_error([&] { read({'\xff', '\xfe', 'c', 0}); }), HasSubstr("UTF-16"));
}

TEST(Folder, AccountsForEveryFile) {
  const Scratch scratch;
  for (const char* name : {"a/1.png", "a/download", "a/.2.png", "b/1.png", "b/skip.png"})
    scratch.write(fs::path("d") / name, grey_png(0));
  for (const char* name : {"a/1.NEF", "a/notes.txt", "b/scan.dcm", "b/film.mov"})
    scratch.write(fs::path("d") / name, "other");
  const Opened opened(scratch, "{source: image_folder, path: d, exclude: 'skip*'}");
  EXPECT_THAT(opened.labels(), ElementsAre(0, 0, 1));
  const SkippedFiles& left_out = opened.data.inventory().left_out;
  EXPECT_EQ(left_out.count(SkipReason::chosen), 2);
  EXPECT_EQ(left_out.text({SkipReason::companion}),
            "1 ending in .nef (a/1.NEF); 1 ending in .txt (a/notes.txt)");
  EXPECT_EQ(left_out.text({SkipReason::foreign, SkipReason::unread}),
            "1 ending in .mov (b/film.mov); 1 ending in .dcm (b/scan.dcm)");

  scratch.write("d/c/only.heic", "other");
  EXPECT_THAT(input_error([&] { Opened(scratch, "{source: image_folder, path: d}"); }),
              HasSubstr("has the folder 'c', in which graft reads no file, such as c/only.heic"));
}

TEST(Folder, TakesTheSidesOfDataThatComesDivided) {
  const Scratch scratch;
  scratch.write("d/Train/cat/1.png", grey_png(1));
  scratch.write("d/Train/dog/1.png", grey_png(2));
  scratch.write("d/valid/dog/1.png", grey_png(3));
  scratch.write("d/test/dog/1.png", grey_png(4));
  const Opened train(scratch, "{source: image_folder, path: d, split: train}");
  const Opened val(scratch, "{source: image_folder, path: d, split: val}", train.data.description());
  EXPECT_THAT(first_levels(train), ElementsAre(1, 2));
  EXPECT_THAT(first_levels(val), ElementsAre(3));
  EXPECT_THAT(val.labels(), ElementsAre(1));
  EXPECT_THAT(input_error([&] { Opened(scratch, "{source: image_folder, path: d}"); }),
              HasSubstr("holds Train/ and valid/"));
  EXPECT_THAT(
      input_error([&] { Opened(scratch, "{source: image_folder, path: d, split: val, val_share: 0.5}"); }),
      HasSubstr("val_share has no effect"));
}

TEST(Shards, GroupTheirMembersAsWebDatasetDoes) {
  const Scratch scratch;
  int number = 0;
  const auto open = [&](const Members& members, const std::string& more = "") {
    const std::string name = str(number++, ".tar");
    write_tar(scratch / name, members);
    return std::make_unique<Opened>(scratch, str("{source: tar, path: ", name, more, '}'));
  };
  const std::string one = grey_png(1);
  const std::string two = grey_png(2);
  EXPECT_THAT(open({{"0.png", one}, {"0.cls", "0"}, {"0.cls", "1"}, {"0.png", two}})->labels(),
              ElementsAre(0, 1));
  EXPECT_THAT(
      open({{"img.0.png", one}, {"img.1.png", two}, {"img.1.cls", "0"}, {"img.0.cls", "1"}})->labels(),
      ElementsAre(1, 0));
  EXPECT_THAT(first_levels(*open({{"img.0.png", one}, {"img.1.png", two}})), ElementsAre(1, 2));

  const Members masked{{"0.mask.png", two}, {"0.png", one}, {"0.cls", "0"}};
  EXPECT_THAT(first_levels(*open(masked)), ElementsAre(1));
  EXPECT_EQ(open(masked)->data.inventory().left_out.count(SkipReason::companion), 1);
  EXPECT_THAT(first_levels(*open(masked, ", member: mask.png")), ElementsAre(2));
  EXPECT_THAT(input_error([&] { open({{"0.left.png", one}, {"0.right.png", two}}); }),
              HasSubstr("member=left.png"));
  EXPECT_THAT(input_error([&] { open({{"0.png", one}, {"0.cls", "0"}, {"1.heic", two}, {"1.cls", "1"}}); }),
              HasSubstr("has the class 1 only in files that graft does not read"));

  scratch.write("joined.tar", read_file(scratch / "0.tar") + read_file(scratch / "1.tar"));
  EXPECT_THAT(Opened(scratch, "{source: tar, path: joined.tar}").labels(), ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(input_error([&] { Opened(scratch, "{source: tar, path: '{0..999999999}.tar'}"); }),
              HasSubstr(str(number, ".tar, which does not exist")));
}

TEST(Shards, MayBeCompressed) {
  const Scratch scratch;
  for (uint8_t level = 0; const auto& [name, filter] : {std::pair{"a.tar.gz", ARCHIVE_FILTER_GZIP},
                                                        {"b.tar.bz2", ARCHIVE_FILTER_BZIP2},
                                                        {"c.tar.xz", ARCHIVE_FILTER_XZ},
                                                        {"d.tar.zst", ARCHIVE_FILTER_ZSTD},
                                                        {"e.tgz", ARCHIVE_FILTER_GZIP},
                                                        {"f.tar", ARCHIVE_FILTER_NONE}}) {
    make_folder(scratch / "shards");
    write_tar(scratch / "shards" / name, {{"BZh.png", grey_png(++level)}}, filter);
  }
  const Opened all(scratch, "{source: tar, path: shards}");
  EXPECT_THAT(first_levels(all), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(all.data.name_of(0), HasSubstr("shards/a.tar.gz:BZh.png"));

  write_tar(scratch / "shards/a.tar.gz", {{"0.png", grey_png(7)}, {"1.png", grey_png(8)}},
            ARCHIVE_FILTER_GZIP);
  EXPECT_THAT(first_levels(Opened(scratch, "{source: tar, path: shards/a.tar.gz}")), ElementsAre(7, 8));
  scratch.write("cut.tar.gz", read_file(scratch / "shards/a.tar.gz").substr(0, 60));
  EXPECT_THAT(input_error([&] { Opened(scratch, "{source: tar, path: cut.tar.gz}"); }),
              HasSubstr("cut.tar.gz: it is truncated"));
}

TEST(Shards, ValidationTakesTheTrainingDatasNumbersByName) {
  const Scratch scratch;
  write_tar(scratch / "s.tar",
            {{"0.png", grey_png(0)}, {"0.cls", "0"}, {"1.png", grey_png(0)}, {"1.cls", "1"}});
  scratch.write("Classes.txt", "dog\ncat\n");
  EXPECT_THAT(Opened(scratch, "{source: tar, path: s.tar}", {{"classes", {"cat", "eel", "dog"}}}).labels(),
              ElementsAre(2, 0));
}

TEST(Tensors, AMaskMovesWithItsPicture) {
  const Scratch scratch;
  const Array image(DType::u8, {32, 8, 8});
  const Array mask(DType::i64, {32, 8, 8});
  const Array fine(DType::f32, {32, 16, 16, 1});
  for (size_t i = 0; i < image.size(); ++i) mask.as<int64_t>()[i] = image.as<uint8_t>()[i] = 1 + (i % 64);
  for (size_t i = 0; i < fine.size(); ++i) {
    const size_t level = 1 + (8 * (i / 32 % 8)) + (i / 2 % 8);
    fine.as<float>()[i] = static_cast<float>(level);
  }
  write_safetensors(scratch / "d.safetensors", {{"image", image},
                                                {"mask", mask},
                                                {"fine", fine},
                                                {"kept", mask},
                                                {"pose", counting_floats({32, 4, 4})}});
  const Opened opened(scratch,
                      "{source: tensors, path: d.safetensors, fixed: kept, size: 6, resize: 0, pad: 1, "
                      "crop: random, flip: true}");
  std::set<int> corners;
  for (int64_t i = 0; i < 32; ++i) {
    const Sample sample = opened.data.get(i, Key(i));
    const std::span<const uint8_t> pixels = sample.image.value_or(Image()).pixels.as<uint8_t>();
    ASSERT_EQ(sample.fields.at("fine").shape(), (Shape{12, 12, 1}));
    EXPECT_THAT(values_of<int64_t>(sample.fields.at("mask")), ::testing::ElementsAreArray(pixels));
    for (size_t p = 0; p < 36; ++p)
      EXPECT_EQ(sample.fields.at("fine").as<float>()[(24 * (p / 6)) + (2 * (p % 6))], pixels[p]);
    EXPECT_TRUE(identical(sample.fields.at("kept"), mask[i]));
    EXPECT_EQ(sample.fields.at("pose").as<float>()[1], (16 * i) + 1);
    corners.insert(pixels[7]);
  }
  EXPECT_GT(corners.size(), 8);
}

TEST(Tensors, FloatPicturesGetTheTransformsThatAreAskedFor) {
  const Scratch scratch;
  const Array levels(DType::u8, {8, 3, 12, 16});
  const Array same(DType::f32, levels.shape());
  Random random(Key(0) / "levels");
  for (size_t i = 0; i < levels.size(); ++i) {
    levels.as<uint8_t>()[i] = static_cast<uint8_t>(random.below(256));
    same.as<float>()[i] = static_cast<float>(levels.as<uint8_t>()[i]) / 255;
  }
  write_safetensors(scratch / "u.safetensors", {{"image", levels}});
  write_safetensors(scratch / "f.safetensors", {{"image", same}});
  const auto batch = [&](const std::string& file, const std::string& options) {
    return Opened(scratch, str("{source: tensors, path: ", file, ".safetensors", options, '}'))
        .all()
        .at("image");
  };
  EXPECT_TRUE(identical(batch("f", ""), same));
  for (const char* options : {", size: 6, flip: true, mean: 0.3, std: 1", ", pad: 2, channels: 1, std: 1"}) {
    const Array expected = batch("u", options);
    ASSERT_EQ(batch("f", options).shape(), expected.shape());
    // Two roundings to 8 bits.
    EXPECT_THAT(values_of(batch("f", options)),
                ::testing::Pointwise(::testing::FloatNear(1.0F / 255), values_of(expected)));
  }
  write_safetensors(scratch / "x.safetensors", {{"x", levels}});
  EXPECT_THAT(input_error([&] { batch("x", ", flip: true"); }), HasSubstr("no field 'image'"));
  EXPECT_THAT(input_error([&] { batch("u", ", size: 4, area: 0.5"); }), HasSubstr("area has no effect"));
  EXPECT_THAT(input_error([&] { batch("u", ", mean: 127.5"); }), HasSubstr("Divide it by 255: [0.5]"));
}

TEST(Tensors, AColumnOfLabelsIsAListOfClasses) {
  const Scratch scratch;
  const Array column(DType::u8, {3, 1});
  std::iota(column.as<uint8_t>().begin(), column.as<uint8_t>().end(), 0);
  write_safetensors(scratch / "d/all.safetensors", {{"label", column}});
  scratch.write("d/classes.txt", "x\ny\nz");
  const Opened opened(scratch, "{source: tensors, path: d}");
  EXPECT_EQ(opened.all().at("label").shape(), Shape{3});
  EXPECT_EQ(opened.data.description()["classes"], Json::array({"x", "y", "z"}));
}

}  // namespace
}  // namespace graft::core
