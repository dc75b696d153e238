// Stands in for Gloo's headers where LibTorch ships without them; see CMakeLists.txt.
// graft never constructs, calls or destroys any of these.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace gloo {

class Context {
 public:
  void setTimeout(std::chrono::milliseconds timeout);
};

namespace transport {
class Device;
class UnboundBuffer {};
}  // namespace transport

namespace rendezvous {
class Store {
 public:
  using Bytes = std::vector<char>;
  using Keys = std::vector<std::string>;

  static constexpr std::chrono::milliseconds kDefaultTimeout{30'000};

  virtual ~Store() = default;
  virtual void set(const std::string& key, const Bytes& data) = 0;
  virtual Bytes get(const std::string& key) = 0;
  virtual void wait(const Keys& keys) = 0;
  virtual void wait(const Keys& keys, const std::chrono::milliseconds& timeout) = 0;
};
}  // namespace rendezvous

}  // namespace gloo
