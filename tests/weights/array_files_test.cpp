// IDX and .npy.

#include "support/inputs.h"
#include "weights/stored_array.h"
#include "weights/weights.h"

namespace graft::core {
namespace {

using namespace std::string_literals;

class Files : public testing::Test {
 public:
  fs::path file(std::string_view content) const { return scratch.write("sample", content); }

  std::string idx_refusal(std::string_view content) const {
    return input_error([&] { read_idx(file(content)); });
  }
  std::string npy_refusal(std::string_view content) const {
    return input_error([&] { read_npy_header(File::read(file(content))); });
  }

  Scratch scratch;
  Random random{Key(1)};
};

std::string idx(const Array& array, int code) {
  std::string bytes = big(code, 3) + big(array.shape().size(), 1);
  for (const int64_t length : array.shape()) bytes += big(length, 4);
  const std::string data = bytes_of(array);
  const size_t width = element_size(array.dtype());
  for (ByteReader in(data); in.left() > 0;) bytes += big(in.number(width), width);
  return bytes;
}

TEST_F(Files, IdxRoundTripsAndRefusesEveryCut) {
  for (const auto& [code, dtype] : std::map<int, DType>{{8, DType::u8},
                                                        {9, DType::i8},
                                                        {11, DType::i16},
                                                        {12, DType::i32},
                                                        {13, DType::f32},
                                                        {14, DType::f64}}) {
    const Array array = noise(random, dtype, {1 + random.below(3), 1 + random.below(4)});
    for (const std::string& bytes : {idx(array, code), gzipped(idx(array, code))}) {
      EXPECT_TRUE(identical(read_idx(file(bytes)), array));
      for (size_t length = 0; length < bytes.size(); ++length) {
        ASSERT_THAT(idx_refusal(bytes.substr(0, length)), HasSubstr("sample: it is truncated"))
            << length << " of " << bytes.size();
      }
    }
  }
}

TEST_F(Files, IdxRefusesDamageAndExcess) {
  const std::string huge = "\0\0\x08\2"s + big(1 << 20, 4) + big(1 << 20, 4);
  EXPECT_THAT(idx_refusal(huge), HasSubstr("truncated"));
  EXPECT_THAT(idx_refusal(gzipped(huge)), HasSubstr("past the limit"));
  EXPECT_THAT(idx_refusal("<html>"), HasSubstr("not an IDX file"));
  const std::string whole = idx(floats({2}, {1, 2}), 13);
  EXPECT_THAT(idx_refusal(whole + "x"), HasSubstr("longer than its shape [2]"));
  std::string packed = gzipped(whole);
  EXPECT_THAT(idx_refusal(packed.replace(packed.size() - 8, 4, "sum?")), HasSubstr("damaged"));
}

TEST_F(Files, NpyRoundTripsAndRefusesEveryCut) {
  const std::map<std::string, DType> types{{"'|b1'", DType::boolean}, {"'|u1'", DType::u8},
                                           {"'<i8'", DType::i64},     {"'<f2'", DType::f16},
                                           {"'<f4'", DType::f32},     {"'<c16'", DType::c128}};
  for (const auto& [type, dtype] : types) {
    const Array array = noise(random, dtype, random_shape(random));
    const std::string shape = join(array.shape()) + (array.shape().size() == 1 ? "," : "");
    const std::string bytes =
        npy(type, shape, bytes_of(array), "False", 1 + static_cast<int>(random.below(3)));
    const Weights weights = read_weights(file(bytes));
    EXPECT_EQ(weights.format, "npy");
    EXPECT_TRUE(identical(weights.tensors.at("sample"), array));
    for (size_t length = 6; length < bytes.size(); ++length) {
      ASSERT_THAT(npy_refusal(bytes.substr(0, length)), HasSubstr("sample: it is truncated"));
    }
  }
}

TEST_F(Files, NpySaysHowToSaveWhatItCannotRead) {
  EXPECT_THAT(npy_refusal(npy("'|O'", "", "")), HasSubstr("Python objects"));
  EXPECT_THAT(npy_refusal(npy("'<U2'", "", "")), HasSubstr("type U2 is not supported"));
  EXPECT_THAT(npy_refusal(npy("[('x', '<f4')]", "", "")), HasSubstr("records"));
  EXPECT_THAT(npy_refusal(npy("'<f4'", "-1,", "")), HasSubstr("impossible"));
  EXPECT_THAT(npy_refusal("\x93NUMPY\2\0\xFF\xFF\xFF\xFF"s), HasSubstr("past the limit"));
}

}  // namespace
}  // namespace graft::core
