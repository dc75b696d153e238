// When the CPU kernels stop sharing work among threads.
#include "../../plugins/cpu_kernels/payoff.h"

#include <gtest/gtest.h>

namespace cpu_kernels {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

class SharingWork : public ::testing::Test {
 protected:
  /// Makes calls of 200 µs of work for this long, and returns the share of that time which was spent alone.
  double share_alone(milliseconds length, microseconds when_shared) {
    constexpr microseconds work(200);
    microseconds alone{};
    for (const auto end = now + length; now < end;) {
      const bool shares = payoff.favours_sharing(now, now);
      if (shares) payoff.record(now, now + when_shared, work);
      now += shares ? when_shared : work;
      alone += shares ? microseconds() : work;
    }
    return std::chrono::duration<double>(alone) / length;
  }

  Payoff payoff;
  Payoff::Clock::time_point now{std::chrono::hours(1)};
};

TEST_F(SharingWork, GoesOnThroughOneLongHalt) {
  EXPECT_EQ(share_alone(milliseconds(100), microseconds(120)), 0);
  EXPECT_EQ(share_alone(milliseconds(1), std::chrono::seconds(60)), 0);
  EXPECT_EQ(share_alone(milliseconds(1000), microseconds(120)), 0);
}

TEST_F(SharingWork, PausesWhileItLosesTimeAndThenReturns) {
  EXPECT_GT(share_alone(milliseconds(5000), milliseconds(2)), 0.97);
  EXPECT_TRUE(payoff.favours_sharing(now - milliseconds(10), now)) << "the rest of a long call is shared";
  share_alone(milliseconds(1000), microseconds(120));
  EXPECT_EQ(share_alone(milliseconds(1000), microseconds(120)), 0);
}

}  // namespace
}  // namespace cpu_kernels
