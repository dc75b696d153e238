// Any key with a fixed name may be left from an earlier attempt, but a counter never repeats itself:
//   1. Each rank draws a ticket from the counter. All but rank 0 post theirs under "ticket/RANK".
//   2. Rank 0 answers each ticket that it finds there, old or new, with its own, under "answer/TICKET".
//   3. A rank that has its answer takes it as the prefix, and there sets "here/RANK".
//   4. Rank 0 repeats step 2 until all have done so.
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include <numeric>
#include <thread>

#include "base/error.h"
#include "base/system.h"
#include "distributed/backends.h"
#include "distributed/network.h"

namespace graft::core {
namespace {

Store with_prefix(const std::string& prefix, const Store& store) {
  return c10::make_intrusive<c10d::PrefixStore>(prefix, store);
}

Store connect_to_store(const Ranks& ranks, std::chrono::milliseconds timeout) {
  c10d::TCPStoreOptions options;
  options.port = static_cast<uint16_t>(ranks.port);
  options.isServer = ranks.rank == 0 && !ranks.launcher_serves;
  options.waitWorkers = false;
  options.timeout = timeout;
  if (options.isServer && ranks.one_machine) {
    options.masterListenFd =
        ranks.store_socket >= 0 ? ranks.store_socket : listen_on_loopback(ranks.port).release();
  }
  return c10::make_intrusive<c10d::TCPStore>(ranks.address, options);
}

Store gather_others(const Store& store, const Ranks& ranks, std::chrono::milliseconds timeout) {
  store->set("job", ranks.job);
  const std::string ticket = str(store->add("tickets", 1));
  Store fresh = with_prefix(ticket, store);
  std::vector<int> missing(ranks.size - 1);
  std::iota(missing.begin(), missing.end(), 1);
  for (const Stopwatch watch;; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    std::erase_if(missing, [&](int rank) { return fresh->check({str("here/", rank)}); });
    if (missing.empty()) return fresh;
    if (std::chrono::duration<double>(watch.seconds()) > timeout) {
      throw std::runtime_error(str("rank ", missing[0], " did not come"));
    }
    for (const int rank : missing) {
      const std::string key = str("ticket/", rank);
      if (store->check({key})) store->set("answer/" + store->get_to_str(key), ticket);
    }
  }
}

Store join_rank_0(const Store& store, const Ranks& ranks) {
  if (const std::string job = store->get_to_str("job"); job != ranks.job) {
    throw Error("another job (", job, ") has port ", ranks.port, " on ", ranks.address,
                "; set MASTER_PORT to a free one");
  }
  const std::string ticket = str(store->add("tickets", 1));
  store->set(str("ticket/", ranks.rank), ticket);
  Store fresh = with_prefix(store->get_to_str("answer/" + ticket), store);
  fresh->set(str("here/", ranks.rank), ticket);
  return fresh;
}

}  // namespace

Store rendezvous(const Ranks& ranks, std::chrono::milliseconds timeout) {
  const Store store = with_prefix("graft", connect_to_store(ranks, timeout));
  return ranks.rank == 0 ? gather_others(store, ranks, timeout) : join_rank_0(store, ranks);
}

}  // namespace graft::core
