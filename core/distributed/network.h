// The little that graft does with sockets itself: choosing the addresses that c10d uses.
#pragma once

#include "base/file.h"

namespace graft::core {

/// A socket that listens on 127.0.0.1; port 0 takes a free one. TCPStore on its own would listen
/// on every interface.
File listen_on_loopback(int port);

int port_of(const File& socket);

/// The process at the other end of a Unix socket, or 0 if the descriptor is none.
int peer_process(int descriptor);

/// This machine's address on the way to `host`, which is the one that peers can reach.
std::string address_towards(const std::string& host, int port);

}  // namespace graft::core
