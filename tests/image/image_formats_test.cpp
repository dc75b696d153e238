// TIFF, AVIF, GIF, PPM, PGM and JPEG 2000. Pillow and tifffile wrote the files in inputs/pattern, all of one
// picture: 21 x 18 pixels, with 5 x + 3 y + 40 c in channel c.
#include "image/image.h"
#include "support/inputs.h"

namespace graft::core {
namespace {

using namespace std::string_literals;

std::string pattern_file(const std::string& name) { return read_file(input("pattern") / name); }

std::string format_refusal(std::string_view bytes) {
  return input_error([&] { decode_image(bytes, "picture"); });
}

std::vector<std::string> files_like(const std::string& glob) {
  std::vector<std::string> names;
  for (const fs::path& path : list_folder(input("pattern"))) {
    if (matches(glob, path.filename())) names.push_back(path.filename());
  }
  EXPECT_FALSE(names.empty()) << glob;
  return names;
}

void expect_pattern(const std::string& name, int64_t channels, int tolerance) {
  SCOPED_TRACE(name);
  const std::string bytes = pattern_file(name);
  EXPECT_TRUE(is_image(bytes.substr(0, 64)));
  EXPECT_TRUE(has_image_extension(name));
  const Image image = decode_image(bytes, name);
  ASSERT_THAT(image.pixels.shape(), ElementsAre(18, 21, channels));
  for (int64_t y = 0; y < 18; ++y) {
    for (int64_t i = 0; i < 21 * channels; ++i) {
      const int64_t expected = (5 * (i / channels)) + (3 * y) + (40 * (i % channels));
      ASSERT_NEAR(image.row(y)[i], expected, tolerance);
    }
  }
}

TEST(ImageFormats, EveryLayoutGivesThePicture) {
  for (const std::string& name : files_like("rgb*")) expect_pattern(name, 3, 0);
  for (const std::string& name : files_like("grey*")) expect_pattern(name, 1, 0);
  for (const std::string& name : files_like("lossy_*")) expect_pattern(name, 3, 3);
}

TEST(ImageFormats, AFaxIsBlackAndWhite) {
  const Image image = decode_image(pattern_file("bilevel.tif"), "fax");
  ASSERT_THAT(image.pixels.shape(), ElementsAre(18, 21, 1));
  for (int y = 0; y < 18; ++y) {
    for (int x = 0; x < 21; ++x) ASSERT_EQ(image.row(y)[x], (5 * x) + (3 * y) >= 80 ? 255 : 0);
  }
}

TEST(ImageFormats, EveryCutIsRefusedInSilenceUnlessAllPixelsAreThere) {
  testing::internal::CaptureStderr();
  for (const std::string& name : files_like("[rgl]*_*")) {
    const std::string bytes = pattern_file(name);
    const Image whole = decode_image(bytes, name);
    for (size_t length = 0; length < bytes.size(); length += length + 40 < bytes.size() ? 7 : 1) {
      const std::string cut = bytes.substr(0, length);
      EXPECT_TRUE(format_refusal(cut).starts_with("picture: ") ||
                  identical(decode_image(cut, name).pixels, whole.pixels))
          << name << " cut to " << length;
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(ImageFormats, AnAnimationThatIsCutInALaterFrameIsRefused) {
  const std::string bytes = pattern_file("rgb_animated.gif");
  EXPECT_EQ(format_refusal(bytes.substr(0, bytes.size() - 20)), "picture: it is truncated");
}

TEST(ImageFormats, AJpegStripThatEndsEarlyIsRefused) {
  std::string bytes = pattern_file("lossy_jpeg.tif");
  EXPECT_THAT(format_refusal(bytes.replace(bytes.size() - 60, 2, "\xFF\xD9")),
              HasSubstr("cannot be decoded as TIFF"));
}

TEST(ImageFormats, ATiffFileWithFewerPixelsThanItClaimsIsRefused) {
  // The width is the first tag of these files, and the height the second.
  EXPECT_THAT(format_refusal(pattern_file("lossy_jpeg.tif").replace(18, 4, little(64, 4))),
              HasSubstr("Improper JPEG strip"));
  EXPECT_THAT(format_refusal(pattern_file("grey_white_is_0.tif").replace(30, 4, little(180, 4))),
              HasSubstr("lacks some of its strips"));
}

TEST(ImageFormats, AGifFrameLiesOnItsCanvas) {
  // 3 x 1 pixels, the colours (1, 2, 3) and (7, 8, 9), and at x = 1 a frame of one pixel of the second.
  const std::string gif = "GIF89a\3\0\1\0\x80\0\0\1\2\3\7\x08\x09,\1\0\0\0\1\0\1\0\0\2\2\x4C\1\0;"s;
  EXPECT_THAT(values_of<uint8_t>(decode_image(gif, "gif").pixels), ElementsAre(1, 2, 3, 7, 8, 9, 1, 2, 3));
}

TEST(ImageFormats, APlainPgmFileIsScaledByItsLargestValue) {
  EXPECT_THAT(
      values_of<uint8_t>(decode_image("P2\r\n# Made by hand\r\n3 1\r\n15\r\n0 5 15\r\n", "pgm").pixels),
      ElementsAre(0, 85, 255));
}

TEST(ImageFormats, ATiffFileThatIsNotOnePictureSaysWhy) {
  EXPECT_THAT(format_refusal(pattern_file("bad_pages.tif")), HasSubstr("several pages"));
  EXPECT_THAT(format_refusal(pattern_file("bad_range.tif")), HasSubstr("run from -5 to 1505"));
  EXPECT_THAT(format_refusal(pattern_file("bad_bands.tif")), HasSubstr("its 6 channels"));
  EXPECT_THAT(format_refusal(pattern_file("bad_raw.dng")), HasSubstr("camera raw"));
}

TEST(ImageFormats, TheLimitOnPixelsHolds) {
  std::string tiff = "II*\0"s + little(8, 4) + little(5, 2);
  for (const auto& [tag, value] :
       std::map<int, int>{{256, 20000}, {257, 20000}, {259, 8}, {273, 8}, {279, 4}}) {
    tiff += little(tag, 2) + little(4, 2) + little(1, 4) + little(value, 4);
  }
  for (const std::string& bytes :
       {tiff + little(0, 4), "P5 20000 20000 255\n"s,
        pattern_file("rgb_interlaced.gif").replace(6, 4, little(20000, 2) + little(20000, 2)),
        pattern_file("rgb_tiles.j2k")
            .replace(8, 8, big(20000, 4) + big(20000, 4))
            .replace(24, 8, big(20000, 4) + big(20000, 4))}) {
    EXPECT_THAT(format_refusal(bytes), HasSubstr("past the limit of 268,435,456"));
  }
}

TEST(ImageFormats, StripsMayNotOverlapWithoutLimit) {
  // Each strip claims all of the file.
  constexpr uint32_t strips = 20000;
  constexpr uint32_t tables = 8 + 2 + (6 * 12) + 4;
  const auto tag = [](int name, uint32_t count, uint32_t value) {
    return little(name, 2) + little(4, 2) + little(count, 4) + little(value, 4);
  };
  std::string tiff =
      str("II*\0"s, little(8, 4), little(6, 2), tag(256, 1, 1), tag(257, 1, strips), tag(259, 1, 8),
          tag(273, strips, tables), tag(278, 1, 1), tag(279, strips, tables + (4 * strips)), little(0, 4));
  for (uint32_t i = 0; i < 2 * strips; ++i) tiff += little(i < strips ? 8 : 8 * strips, 4);
  EXPECT_THAT(format_refusal(tiff), HasSubstr("overlap past the limit"));
}

TEST(ImageFormats, WhatCannotBeReadIsNamed) {
  const std::map<std::string, std::string> starts{{"HEIC", "\0\0\0\x18"s + "ftypheic\0\0\0\0mif1heic"s},
                                                  {"camera raw", "II*\0\x10\0\0\0CR\2\0"s},
                                                  {"JPEG XL", "\xFF\x0A\xFA\x1F\x42\x91\x08\x06"},
                                                  {"PBM", "P1 1 1 0"}};
  for (const auto& [format, bytes] : starts) {
    EXPECT_TRUE(is_image(bytes));
    EXPECT_THAT(format_refusal(bytes), HasSubstr("in the " + format + " format"));
  }
  // The length of a safetensors header may look like "P5\n".
  EXPECT_FALSE(is_image("P5\n\0\0\0\0\0{"s));
  EXPECT_TRUE(has_image_extension("a.b/IMG_1.HEIC"));
  EXPECT_FALSE(has_image_extension("a.png/tiff"));
}

}  // namespace
}  // namespace graft::core
