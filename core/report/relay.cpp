#include "report/relay.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cmath>

namespace graft::core {

void MessageSocket::send(const Json& message) { unsent_ += to_text(message) + '\n'; }

std::vector<Json> MessageSocket::exchange() {
  if (!unsent_.empty()) {
    const ssize_t sent =
        ::send(socket_.descriptor(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) unsent_.erase(0, static_cast<size_t>(sent));
  }
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): it is filled before it is read.
  std::array<char, 1 << 14> block;
  const ssize_t count = recv(socket_.descriptor(), block.data(), block.size(), MSG_DONTWAIT);
  if (count > 0) unread_.append(block.data(), static_cast<size_t>(count));
  is_closed_ = is_closed_ || count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);

  std::vector<Json> messages;
  size_t start = 0;
  for (size_t end = 0; (end = unread_.find('\n', start)) != std::string::npos; start = end + 1) {
    if (Json message = parse_json(std::string_view(unread_).substr(start, end - start)); message.is_object())
      messages.push_back(std::move(message));
  }
  unread_.erase(0, start);
  return messages;
}

void MessageSocket::wait(double seconds) const {
  pollfd wanted{socket_.descriptor(), static_cast<short>(unsent_.empty() ? POLLIN : POLLIN | POLLOUT), 0};
  poll(&wanted, 1, static_cast<int>(std::ceil(std::clamp(seconds, 0.0, 3600.0) * 1000)));
}

}  // namespace graft::core
