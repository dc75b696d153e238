// Reading a zip file. Since ABI 1.1.
#pragma once

#include <graft/cpp/map.hpp>

#if GRAFT_ABI_MINOR >= 1
namespace graft {

/// An open zip file; Builder::open_zip() makes one.
class Zip {
 public:
  Zip(graft_setup* setup, const std::string& path) {
    detail::check(host().zip_open(setup, path.c_str(), archive_.mutable_handle()));
  }

  std::vector<std::string> names() const { return archive_.texts("names"); }
  /// In bytes, in the order of names().
  std::vector<int64_t> sizes() const { return archive_.integers("sizes"); }
  /// A member as a uint8 vector in main memory.
  Tensor read(const std::string& name) const {
    const Map request;
    request.set("name", name);
    return archive_.function("read")(request)["bytes"];
  }

 private:
  Map archive_;
};

}  // namespace graft
#endif
