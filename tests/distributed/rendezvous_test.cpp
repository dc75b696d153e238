// Ranks, here threads, meet through a store that others have used or are using.
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include <future>

#include "distributed/group.h"
#include "distributed/network.h"
#include "support/support.h"

namespace graft::core {
namespace {

/// A store that outlives the ranks, as that of torchrun's agent does.
class Rendezvous : public testing::Test {
 protected:
  void SetUp() override {
    File socket = listen_on_loopback(0);
    port_ = port_of(socket);
    c10d::TCPStoreOptions options;
    options.port = static_cast<uint16_t>(port_);
    options.isServer = true;
    options.waitWorkers = false;
    options.masterListenFd = socket.release();
    store_ = c10::make_intrusive<c10d::TCPStore>("127.0.0.1", options);
  }

  /// The sum of the ranks' numbers, or why the rank has failed.
  std::future<std::string> start(int rank, int size, double timeout = 60,
                                 const std::string& job = "one") const {
    const Ranks ranks{.rank = rank,
                      .size = size,
                      .address = "127.0.0.1",
                      .port = port_,
                      .launcher_serves = true,
                      .job = job};
    return std::async(std::launch::async, [=]() -> std::string {
      try {
        return str(Group(ranks, timeout).all_reduce(rank, GRAFT_REDUCE_SUM));
      } catch (const Error& error) {
        return error.what();
      }
    });
  }

  void expect_meeting(const std::vector<int>& order) const {
    std::vector<std::future<std::string>> sums;
    sums.reserve(order.size());
    for (const int rank : order) sums.push_back(start(rank, static_cast<int>(order.size())));
    for (auto& sum : sums) EXPECT_EQ(sum.get(), str(order.size() * (order.size() - 1) / 2));
  }

 private:
  int port_ = 0;
  c10::intrusive_ptr<c10d::TCPStore> store_;
};

TEST_F(Rendezvous, RanksMeetAfreshWhateverEarlierAttemptsLeft) {
  expect_meeting({0, 1, 2});
  expect_meeting({2, 1, 0});
  EXPECT_THAT(start(1, 3, 0.5).get(), HasSubstr("did not all meet"));
  expect_meeting({0, 1});
  EXPECT_THAT(start(0, 3, 0.5).get(), HasSubstr("rank 1 did not come"));
  expect_meeting({3, 1, 0, 2});
}

TEST_F(Rendezvous, ARankDoesNotJoinAnotherJob) {
  expect_meeting({0, 1});
  EXPECT_THAT(start(1, 2, 60, "two").get(), AllOf(HasSubstr("another job (one)"), HasSubstr("MASTER_PORT")));
}

}  // namespace
}  // namespace graft::core
