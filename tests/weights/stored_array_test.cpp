// Arrays whose bytes in the file are not those in memory: other types, byte orders and axis orders.
#include "weights/stored_array.h"

#include <cmath>

#include "support/inputs.h"
#include "weights/weights.h"

namespace graft::core {
namespace {

using namespace std::string_literals;

class StoredArrays : public testing::Test {
 protected:
  RowReader open_npy(const std::string& bytes) const {
    const auto file = std::make_shared<const File>(File::read(scratch_.write("array.npy", bytes)));
    return {file, read_npy_header(*file)};
  }

  Array read_npy(const std::string& bytes) const {
    return read_weights(scratch_.write("array.npy", bytes)).tensors.at("array");
  }

  Array read_tensor(const std::string& type, size_t count, const std::string& data) const {
    const std::string header = str(R"({"w":{"dtype":")", type, R"(","shape":[)", count,
                                   R"(],"data_offsets":[0,)", data.size(), "]}}");
    return read_safetensors(scratch_.write("w", little(header.size(), 8) + header + data)).at("w");
  }

 private:
  Scratch scratch_;
};

TEST_F(StoredArrays, FortranOrderIsReadWholeAndByRows) {
  // The value at [i, j, k] has the digits ijk.
  std::string data;
  for (const int value : {111, 211, 121, 221, 131, 231, 112, 212, 122, 222, 132, 232}) data += big(value, 2);
  const std::string bytes = npy("'>u2'", "2, 3, 2", data, "True");
  const Array whole = read_npy(bytes);
  ASSERT_THAT(whole.shape(), ElementsAre(2, 3, 2));
  EXPECT_THAT(values_of<int32_t>(whole),
              ElementsAre(111, 112, 121, 122, 131, 132, 211, 212, 221, 222, 231, 232));
  EXPECT_TRUE(identical(open_npy(bytes).read(1), whole[1]));
}

TEST_F(StoredArrays, BigEndianNumbersAreSwapped) {
  const std::string data = big(std::bit_cast<uint32_t>(1.5F), 4) + big(std::bit_cast<uint32_t>(-2.0F), 4);
  EXPECT_THAT(values_of(read_npy(npy("'>f4'", "2,", data))), ElementsAre(1.5, -2));
  EXPECT_THAT(values_of(read_npy(npy("'>c8'", "1,", data))), ElementsAre(1.5, -2));
}

TEST_F(StoredArrays, UnsignedIntegersAreWidened) {
  const RowReader rows = open_npy(npy("'<u4'", "2, 1", little(7, 4) + little(4'000'000'000, 4)));
  EXPECT_EQ(rows.stored().dtype, DType::i64);
  EXPECT_THAT(values_of<int64_t>(rows.read(1)), ElementsAre(4'000'000'000));
  EXPECT_THAT(values_of<int64_t>(read_npy(npy("'>u8'", "1,", big(1ULL << 40, 8)))), ElementsAre(1LL << 40));
  EXPECT_THAT(values_of<int32_t>(read_tensor("U16", 2, "\1\0\xFF\xFF"s)), ElementsAre(1, 65535));
  EXPECT_THAT(values_of<int64_t>(read_tensor("U32", 1, "\xFF\xFF\xFF\xFF")), ElementsAre(UINT32_MAX));
  EXPECT_THAT(values_of<int64_t>(read_tensor("U64", 1, little(INT64_MAX, 8))), ElementsAre(INT64_MAX));
}

TEST_F(StoredArrays, EightBitFloatsBecomeFloat32) {
  // The least, one, the greatest with a minus, and what lies beyond.
  EXPECT_THAT(values_of(read_tensor("F8_E4M3", 4, "\x01\x38\xFE\x7F")),
              ElementsAre(0x1p-9, 1, -448, testing::IsNan()));
  EXPECT_THAT(values_of(read_tensor("F8_E5M2", 4, "\x01\x3C\xFB\x7C")),
              ElementsAre(0x1p-16, 1, -57344, INFINITY));
  EXPECT_THAT(values_of(read_tensor("F8_E8M0", 3, "\0\x7F\xFF"s)),
              ElementsAre(0x1p-127, 1, testing::IsNan()));
}

TEST(Torch, WidensTheTypesThatGraftLacks) {
  for (const char* name : {"widened_zip2.pt", "widened_legacy2.pt"}) {
    const Arrays tensors = read_weights(input("torch") / name).tensors;
    EXPECT_THAT(values_of<int32_t>(tensors.at("uint16")), ElementsAre(0, 40000, 1, 65535));
    EXPECT_THAT(values_of<int64_t>(tensors.at("uint64")), ElementsAre(0, 40000, 1, 65535));
    EXPECT_EQ(std::ranges::max(tensors.at("e4m3fn").as<float>()), 448);
    EXPECT_EQ(std::ranges::max(tensors.at("e4m3fnuz").as<float>()), 240);
    EXPECT_EQ(std::ranges::min(tensors.at("e5m2fnuz").as<float>()), -57344);
  }
}

}  // namespace
}  // namespace graft::core
