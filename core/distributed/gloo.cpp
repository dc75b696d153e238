#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "base/system.h"
#include "distributed/backends.h"
#include "distributed/network.h"

namespace graft::core {

Backend make_gloo(const Store& store, const Ranks& ranks, std::chrono::milliseconds timeout) {
  using Gloo = c10d::ProcessGroupGloo;
  auto options = Gloo::Options::create(timeout);
  if (ranks.one_machine) {
    options->devices.push_back(Gloo::createDeviceForHostname("127.0.0.1"));
  } else if (const std::string names = environment("GLOO_SOCKET_IFNAME"); !names.empty()) {
    for (const std::string& name : split(names, ','))
      options->devices.push_back(Gloo::createDeviceForInterface(name));
  } else {
    options->devices.push_back(Gloo::createDeviceForHostname(address_towards(ranks.address, ranks.port)));
  }
  return c10::make_intrusive<Gloo>(store, ranks.rank, ranks.size, options);
}

}  // namespace graft::core
