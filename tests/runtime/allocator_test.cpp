#include <c10/core/CPUAllocator.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <span>

#include "runtime/device.h"

namespace graft::core {
namespace {

c10::DataPtr cached(size_t bytes) {
  use_caching_allocator();
  return c10::GetCPUAllocator()->allocate(bytes);
}

TEST(Allocator, LiveBlocksAreAlignedAndApart) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::vector<std::pair<c10::DataPtr, size_t>> slots(50);
  for (int round = 0; round < 2000; ++round) {
    const size_t index = random() % slots.size();
    auto& [memory, size] = slots[index];
    const auto mark = static_cast<char>(index);
    ASSERT_EQ(std::ranges::count(std::span(static_cast<char*>(memory.get()), size), mark), size);
    size = random() % 60'000;
    memory = cached(size);
    ASSERT_EQ(reinterpret_cast<uintptr_t>(memory.get()) % 64, 0);
    std::fill_n(static_cast<char*>(memory.get()), size, mark);
  }
}

TEST(Allocator, FreedNeighboursServeALargerBlock) {
  constexpr size_t part = size_t{300} << 20;  // It is never touched.
  const void* start = cached(4 * part).get();
  std::array parts{cached(part), cached(part), cached(part)};
  EXPECT_EQ(parts[0].get(), start);
  for (const size_t i : {0, 2, 1}) parts.at(i).clear();
  EXPECT_EQ(cached(4 * part).get(), start);
}

TEST(Allocator, AnImpossibleRequestIsLibTorchsError) { EXPECT_THROW(cached(size_t{1} << 47), c10::Error); }

}  // namespace
}  // namespace graft::core
