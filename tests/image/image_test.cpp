#include <png.h>
#include <zlib.h>

#include "image/resample.h"
#include "support/inputs.h"

// It needs <cstdio> before it.
#include <jpeglib.h>

namespace graft::core {
namespace {

using namespace std::string_literals;
using Bytes = std::vector<uint8_t>;

Image decode(std::string_view bytes) { return decode_image(bytes, "picture"); }

std::string image_refusal(std::string_view bytes) {
  return input_error([&] { decode(bytes); });
}

Bytes values(const Image& image) { return values_of<uint8_t>(image.pixels); }

Image grey(Size size, const Bytes& pixels) {
  Image image(size, 1);
  std::ranges::copy(pixels, image.row(0));
  return image;
}

double mean_of(const Image& image, Size corner, int64_t channel) {
  double sum = 0;
  for (int64_t y = 0; y < corner.height; ++y) {
    for (int64_t x = 0; x < corner.width; ++x) {
      sum += image.row(y)[(x * image.channels()) + (channel % image.channels())];
    }
  }
  return sum / 255 / static_cast<double>(corner.width * corner.height);
}

TEST(Images, AgreeWithTheExpectedReadings) {
  const nlohmann::json files = expected_in("images");
  for (const auto& [name, expected] : files.items()) {
    SCOPED_TRACE(name);
    const std::string bytes = read_file(input("images") / name);
    if (expected == "error") {
      EXPECT_EQ(image_refusal(bytes), bytes.empty() ? "picture: it is empty" : "picture: it is truncated");
      continue;
    }
    EXPECT_TRUE(is_image(bytes));
    const Image image = decode(bytes);
    ASSERT_EQ(image.size(), (Size{expected["width"], expected["height"]}));
    const Size corner{(image.width() + 1) / 2, (image.height() + 1) / 2};
    for (int c = 0; c < 3; ++c) {
      EXPECT_NEAR(mean_of(image, image.size(), c), expected["mean"][c], expected["tolerance"]);
      EXPECT_NEAR(mean_of(image, corner, c), expected["top_left_mean"][c], expected["tolerance"]);
    }
  }
}

TEST(Images, ACutFileIsRefusedUnlessAllItsPixelsAreThere) {
  Random random(Key(1));
  for (const char* name : {"rgb.jpg", "progressive.jpg", "cmyk.jpg", "palette.png", "interlaced.png",
                           "lossy.webp", "bitmap.bmp"}) {
    const std::string bytes = read_file(input("images") / name);
    for (int trial = 0; trial < 200; ++trial) {
      const std::string cut =
          bytes.substr(0, trial < 20 ? bytes.size() - 1 - trial : random.below(std::ssize(bytes)));
      const std::string message = image_refusal(cut);
      EXPECT_TRUE(message.starts_with("picture: ") || values(decode(cut)) == values(decode(bytes)))
          << name << " cut to " << cut.size();
    }
  }
}

TEST(Images, OtherContentIsRefused) {
  EXPECT_FALSE(is_image("BMI by age, a table of figures"));
  EXPECT_THAT(image_refusal("<svg/>"), HasSubstr("picture: it is not a JPEG, PNG, WebP"));
}

/// 16x16 pixels of one colour, stored in another colour space.
std::string flat_cmyk_jpeg(const Bytes& colour, J_COLOR_SPACE stored, bool adobe) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct info{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&info);
  Bytes file(4096);
  uint8_t* start = file.data();
  unsigned long size = file.size();
  jpeg_mem_dest(&info, &start, &size);
  info.image_width = info.image_height = 16;
  info.input_components = 4;
  info.in_color_space = JCS_CMYK;
  jpeg_set_defaults(&info);
  jpeg_set_colorspace(&info, stored);
  jpeg_set_quality(&info, 100, TRUE);
  info.write_Adobe_marker = adobe ? TRUE : FALSE;
  jpeg_start_compress(&info, TRUE);
  Bytes row;
  for (int x = 0; x < 16; ++x) row.insert(row.end(), colour.begin(), colour.end());
  for (uint8_t* line = row.data(); info.next_scanline < 16;) jpeg_write_scanlines(&info, &line, 1);
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  return {start, start + size};
}

TEST(Jpeg, InksAreInvertedOnlyInAdobesFiles) {
  const auto colour = [](J_COLOR_SPACE stored, bool adobe) {
    const Image image = decode(flat_cmyk_jpeg({200, 100, 50, 51}, stored, adobe));
    return Bytes(image.row(0), image.row(0) + 3);
  };
  EXPECT_THAT(colour(JCS_CMYK, true), ElementsAre(40, 20, 10));
  EXPECT_THAT(colour(JCS_YCCK, true), ElementsAre(40, 20, 10));
  EXPECT_THAT(colour(JCS_CMYK, false), ElementsAre(44, 124, 164));
}

TEST(Jpeg, ShrinksNoFurtherThanTheHintAllows) {
  const std::string bytes = read_file(input("images/exif_rotated.jpg"));
  for (const auto& [factor, width] :
       std::map<double, int64_t>{{1.5, 95}, {0.51, 95}, {0.5, 48}, {0.26, 48}, {0.2, 24}, {0.01, 12}}) {
    std::vector<Size> told;
    const Image image = decode_image(bytes, "picture", [&told, answer = factor](Size size) {
      told.push_back(size);
      return answer;
    });
    EXPECT_EQ(image.width(), width);
    EXPECT_THAT(told, ElementsAre(Size{95, 51}));
  }
}

TEST(Jpeg, ToleratesStrayBytesButNotAnEarlyEnd) {
  const std::string bytes = read_file(input("images/rgb.jpg"));
  EXPECT_EQ(values(decode(std::string(bytes).insert(bytes.find("\xFF\xDB"), "stray"))),
            values(decode(bytes)));
  EXPECT_EQ(values(decode(bytes.substr(0, bytes.size() - 2))), values(decode(bytes)));
  EXPECT_THAT(image_refusal(bytes.substr(0, bytes.size() - 200) + "\xFF\xD9"), HasSubstr("premature end"));
}

TEST(Jpeg, HasLimitsOnPixelsAndScans) {
  std::string bytes = read_file(input("images/rgb.jpg"));
  EXPECT_THAT(image_refusal(bytes.replace(bytes.find("\xFF\xC0") + 5, 4, big(60000, 2) + big(60000, 2))),
              HasSubstr("60000x60000 pixels are past the limit"));
  bytes = read_file(input("images/progressive.jpg"));
  const size_t first = bytes.find("\xFF\xDA");
  const std::string scan = bytes.substr(first, bytes.find("\xFF\xC4", first) - first);
  for (int i = 0; i < 500; ++i) bytes.insert(first, scan);
  EXPECT_THAT(image_refusal(bytes), HasSubstr("scans are past the limit"));
}

std::string chunk(const std::string& type, const std::string& content) {
  const std::string body = type + content;
  return big(content.size(), 4) + body + big(crc32_z(0, unsigned_data(body), body.size()), 4);
}

std::string png_row(uint32_t width, int depth, int type, const std::string& row,
                    const std::string& chunks = "") {
  const std::string filtered = '\0' + row;
  Bytes packed(100);
  uLongf size = packed.size();
  compress(packed.data(), &size, unsigned_data(filtered), filtered.size());
  return "\x89PNG\r\n\x1A\n" +
         chunk("IHDR", big(width, 4) + big(1, 4) + big(depth, 1) + big(type, 1) + big(0, 3)) + chunks +
         chunk("IDAT", {packed.data(), packed.data() + size}) + chunk("IEND", "");
}

TEST(Png, ReadsEveryDepthAndDropsAlpha) {
  EXPECT_THAT(values(decode(png_row(2, 1, PNG_COLOR_TYPE_GRAY, "\x80"))), ElementsAre(255, 0));
  EXPECT_THAT(values(decode(png_row(4, 2, PNG_COLOR_TYPE_GRAY, "\x1B"))), ElementsAre(0, 85, 170, 255));
  EXPECT_THAT(values(decode(png_row(2, 4, PNG_COLOR_TYPE_GRAY, "\x1F", chunk("tRNS", big(1, 2))))),
              ElementsAre(17, 255));
  EXPECT_THAT(values(decode(png_row(1, 16, PNG_COLOR_TYPE_GRAY_ALPHA, "\x01\xFF\0\0"s))), ElementsAre(2));
  EXPECT_THAT(
      values(decode(png_row(1, 16, PNG_COLOR_TYPE_RGBA, "aabbcc\0\0"s, chunk("gAMA", big(100000, 4))))),
      ElementsAre('a', 'b', 'c'));
  EXPECT_THAT(values(decode(png_row(1, 2, PNG_COLOR_TYPE_PALETTE, "@",
                                    chunk("PLTE", "abcdef") + chunk("tRNS", big(0, 2))))),
              ElementsAre('d', 'e', 'f'));
}

TEST(Png, RoundTrips) {
  Random random(Key(2));
  for (int trial = 0; trial < 30; ++trial) {
    const Image image(
        noise(random, DType::u8, {1 + random.below(40), 1 + random.below(40), trial % 2 == 0 ? 1 : 3}));
    EXPECT_TRUE(identical(decode(encode_png(image)).pixels, image.pixels));
  }
}

TEST(Exif, TurnsAPictureInAllEightWays) {
  const std::string plain = encode_png(grey({3, 2}, {1, 2, 3, 4, 5, 6}));
  const auto with = [&](const std::string& exif) {
    return decode(std::string(plain).insert(plain.size() - 12, chunk("eXIf", exif)));
  };
  const std::vector<Bytes> expected{{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                                    {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                                    {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  for (const auto number : {big, little}) {
    for (int value = 1; value <= 8; ++value) {
      const std::string exif = (number == big ? "MM" : "II") + number(42, 2) + number(8, 4) + number(1, 2) +
                               number(0x112, 2) + number(3, 2) + number(1, 4) + number(value, 2);
      EXPECT_EQ(values(with(exif)), expected[value - 1]);
      EXPECT_EQ(with(exif).width(), value <= 4 ? 3 : 2);
      for (size_t length = 0; length < exif.size(); ++length) {
        EXPECT_EQ(values(with(exif.substr(0, length))), expected[0]);
      }
    }
  }
}

/// `table` is the palette or the bit fields.
std::string bmp(Size size, int bits, int compression, const std::string& table, const std::string& pixels) {
  return "BM" + little(0, 8) + little(54 + table.size(), 4) + little(40, 4) + little(size.width, 4) +
         little(size.height, 4) + little(1, 2) + little(bits, 2) + little(compression, 4) +
         std::string(20, '\0') + table + pixels;
}

/// The pixels as letters, for tests whose palette has "aaa", "bbb" and "ccc".
std::string letters(const std::string& file) {
  const Bytes pixels = values(decode(file));
  std::string text;
  for (size_t i = 0; i < pixels.size(); i += 3) text += static_cast<char>(pixels[i]);
  return text;
}

const std::string palette = "aaa.bbb.ccc.";

TEST(Bmp, ReadsPalettesFromEitherEnd) {
  EXPECT_EQ(letters(bmp({3, 2}, 1, 0, "aaa.bbb.", "\xA0...\x40...")), "ababab");
  EXPECT_EQ(letters(bmp({3, -2}, 4, 0, palette, "\x01\x20..\x22\x10..")), "abcccb");
  EXPECT_EQ(letters(bmp({2, 1}, 8, 0, palette, "\2\1")), "cb");
  EXPECT_EQ(letters("BM" + little(0, 8) + little(32, 4) + little(12, 4) + little(2, 2) + little(1, 2) +
                    little(1, 2) + little(1, 2) + "aaabbb\x80..."),
            "ba");
}

TEST(Bmp, ReadsBitFields) {
  EXPECT_THAT(values(decode(bmp({1, 1}, 16, 0, "", little(0x7C01, 4)))), ElementsAre(255, 0, 8));
  EXPECT_THAT(values(decode(bmp({1, 1}, 16, 3, little(0xF800, 4) + little(0x7E0, 4) + little(0x1F, 4),
                                little(0x0FE0, 4)))),
              ElementsAre(8, 255, 0));
  EXPECT_THAT(values(decode(bmp({1, 1}, 32, 0, "", "\1\2\3\4"))), ElementsAre(3, 2, 1));
  EXPECT_THAT(
      values(decode(
          bmp({1, 1}, 32, 3, little(0xFF00, 4) + little(0xFF0000, 4) + little(0xFF000000, 4), "\1\2\3\4"))),
      ElementsAre(2, 3, 4));
}

TEST(Bmp, ReadsRunsLiteralsAndJumps) {
  const std::string runs = bmp({5, 2}, 8, 1, palette, "\2\1\0\3\2\0\2.\0\0\0\2\3\0\1\2\0\1"s);
  EXPECT_EQ(letters(runs), "aaacabbcac");
  EXPECT_EQ(letters(bmp({8, 1}, 4, 2, palette, "\3\x12\0\5\x20\x10\x20."s)), "bcbcabac");
  for (size_t length = 18; length < runs.size(); ++length) {
    EXPECT_EQ(image_refusal(runs.substr(0, length)), "picture: it is truncated");
  }
}

TEST(Bmp, RefusesWhatItCannotHold) {
  EXPECT_THAT(image_refusal(bmp({1 << 20, 1 << 20}, 8, 1, palette, "\0\1"s)), HasSubstr("past the limit"));
  EXPECT_THAT(image_refusal(bmp({0, 1}, 24, 0, "", "")), HasSubstr("0x1 pixels is impossible"));
  EXPECT_THAT(image_refusal(bmp({1, 1}, 0, 4, "", "")), HasSubstr("compression 4 is not supported"));
}

TEST(Resize, GivesPillowsPixels) {
  const Image image = grey({4, 3}, {0, 255, 10, 200, 90, 30, 255, 0, 255, 0, 60, 120});
  const auto resized = [&](Filter filter) {
    return values(resize(image, {0.5, 0.25, 3.25, 2.5}, {5, 2}, filter));
  };
  EXPECT_THAT(resized(Filter::box), ElementsAre(45, 143, 133, 133, 100, 255, 0, 60, 60, 120));
  EXPECT_THAT(resized(Filter::bilinear), ElementsAre(78, 159, 131, 113, 116, 129, 17, 93, 122, 75));
  EXPECT_THAT(resized(Filter::bicubic), ElementsAre(66, 171, 139, 110, 118, 140, 0, 93, 136, 68));
}

TEST(Resize, TreatsEachChannelAsAGreyImage) {
  Random random(Key(3));
  const auto green = [](const Image& image) {
    Image plane(image.size(), 1);
    for (size_t i = 0; i < plane.pixels.size(); ++i) plane.row(0)[i] = image.row(0)[(3 * i) + 1];
    return plane;
  };
  for (int trial = 0; trial < 60; ++trial) {
    const Image image(noise(random, DType::u8, {20, 30, 3}));
    const Region region{random.uniform(0, 15), random.uniform(0, 10), random.uniform(0.01, 15),
                        random.uniform(0.01, 10)};
    const Size size{1 + random.below(25), 1 + random.below(25)};
    const auto filter = static_cast<Filter>(trial % 3);
    EXPECT_EQ(values(green(resize(image, region, size, filter))),
              values(resize(green(image), region, size, filter)));
    EXPECT_EQ(values(resize(image, {0, 0, 30, 20}, image.size(), filter)), values(image));
  }
}

TEST(Resize, RefusesARegionOutsideTheImage) {
  EXPECT_THROW(resize(grey({1, 1}, {0}), {0, 0, 2, 1}, {1, 1}, Filter::box), Error);
}

}  // namespace
}  // namespace graft::core
