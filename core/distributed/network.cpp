#include "distributed/network.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "base/error.h"

namespace graft::core {
namespace {

/// The numeric host and port of a socket's own end.
std::pair<std::string, int> local_end(const File& socket) {
  sockaddr_storage storage{};
  socklen_t length = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getsockname(socket.descriptor(), address, &length) != 0 ||
      getnameinfo(address, length, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    throw Error("cannot find the address of ", socket.path());
  }
  return {host.data(), std::stoi(port.data())};
}

}  // namespace

File listen_on_loopback(int port) {
  File listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), str("127.0.0.1:", port));
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<uint16_t>(port)),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int on = 1;
  if (setsockopt(listener.descriptor(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listener.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.descriptor(), SOMAXCONN) != 0) {
    const int reason = errno;
    throw Error("cannot listen on ", listener.path(), ": ", system_reason(reason),
                reason == EADDRINUSE ? "; set MASTER_PORT to a free port" : "");
  }
  return listener;
}

int port_of(const File& socket) { return local_end(socket).second; }

int peer_process(int descriptor) {
  ucred peer{};
  socklen_t length = sizeof peer;
  return getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 ? peer.pid : 0;
}

std::string address_towards(const std::string& host, int port) {
  const addrinfo wanted{.ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (const int failure = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &found);
      failure != 0) {
    throw InputError("cannot resolve MASTER_ADDR '", host, "': ", gai_strerror(failure));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    // Connecting a datagram socket picks a route and sends nothing.
    const File probe(socket(entry->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0), host);
    if (connect(probe.descriptor(), entry->ai_addr, entry->ai_addrlen) == 0) return local_end(probe).first;
  }
  throw Error("there is no route to MASTER_ADDR '", host, "': ", system_reason(errno));
}

}  // namespace graft::core
