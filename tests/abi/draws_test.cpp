#include "abi/draws.h"

#include "support/support.h"

namespace graft::core {
namespace {

TEST(Draws, OperatorsGiveTheNumbersOfTheHost) {
  constexpr int64_t rows = 5;
  const Array keys(DType::i64, {rows});
  for (const int64_t length : {1, 2, 20'001}) {
    const Array normal(DType::f32, {rows, length});
    const Array uniform(DType::f32, {rows, length});
    for (int64_t row = 0; row < rows; ++row) {
      const Key key = Key(7) / length / row;
      keys.as<uint64_t>()[static_cast<size_t>(row)] = key.bits();
      Random(key).fill_normal(normal[row].as<float>());
      Random(key).fill_uniform(uniform[row].as<float>());
    }
    EXPECT_TRUE(identical(to_array(expand_keys(to_tensor(keys), length, GRAFT_DRAW_NORMAL)), normal))
        << length;
    EXPECT_TRUE(identical(to_array(expand_keys(to_tensor(keys), length, GRAFT_DRAW_UNIFORM)), uniform))
        << length;
  }
}

}  // namespace
}  // namespace graft::core
