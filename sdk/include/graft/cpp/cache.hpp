// Files that a source makes once from its data and then reads at random, such as a text's tokens. They live
// in the folder "request.cache" of `open`. graft.hpp does not include this header, which needs POSIX.
#pragma once

#include <fcntl.h>
#include <graft/cpp/host.hpp>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

namespace graft {

/// A file that threads may read at the same time. It takes no memory, however large it is.
class OpenFile {
 public:
  explicit OpenFile(std::filesystem::path path, int flags = O_RDONLY)
      : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
    if (descriptor_ < 0) throw InputError("cannot open ", path_.string(), ": ", reason());
  }
  OpenFile(OpenFile&& other) noexcept
      : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  OpenFile& operator=(OpenFile&&) = delete;
  ~OpenFile() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  uint64_t size() const { return static_cast<uint64_t>(::lseek(descriptor_, 0, SEEK_END)); }

  void read(uint64_t offset, void* to, size_t bytes) const {
    for (size_t done = 0; done < bytes;) {
      const ssize_t count = ::pread(descriptor_, static_cast<char*>(to) + done, bytes - done,
                                    static_cast<off_t>(offset + done));
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0)
        throw InputError("cannot read ", path_.string(), ": ", count == 0 ? "it ends early" : reason());
      done += static_cast<size_t>(count);
    }
  }

  /// Waits until no other process holds it. The lock ends with this object.
  void lock() const {
    while (::flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
    }
  }

  static std::string reason() { return std::generic_category().message(errno); }

 private:
  std::filesystem::path path_;
  int descriptor_;
};

/// A text that changes when the file does.
inline std::string stamp_of(const std::filesystem::path& file) {
  return std::to_string(std::filesystem::file_size(file)) + '@' +
         std::to_string(std::filesystem::last_write_time(file).time_since_epoch().count());
}

/// Opens the cached file for `subject`, which says what it is made from and how. If there is none with this
/// `stamp`, `make(std::ostream&)` writes one, which replaces that of any other stamp. Of several ranks, one
/// makes it and the others wait.
template <class Make>
OpenFile cached_file(const std::filesystem::path& cache, const std::string& subject, const std::string& stamp,
                     const Make& make) {
  namespace fs = std::filesystem;
  const fs::path folder = cache / std::to_string(std::hash<std::string>()(subject));
  const fs::path file = folder / std::to_string(std::hash<std::string>()(stamp));
  if (fs::exists(file)) return OpenFile(file);

  const char* advice = ". XDG_CACHE_HOME names another place for the cache.";
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw InputError("cannot create ", folder.string(), ": ", error.message(), advice);
  const OpenFile guard(folder / "lock", O_RDWR | O_CREAT);
  guard.lock();
  if (fs::exists(file)) return OpenFile(file);
  for (const fs::directory_entry& stale : fs::directory_iterator(folder)) {
    if (stale.path().filename() != "lock") fs::remove(stale);
  }

  const fs::path partial = folder / "partial";
  try {
    std::ofstream out;
    out.exceptions(std::ios::failbit | std::ios::badbit);
    out.open(partial, std::ios::binary);
    make(out);
    out.close();
  } catch (const std::ios::failure&) {
    const std::string reason = OpenFile::reason();
    fs::remove(partial, error);
    throw InputError("cannot write ", partial.string(), ": ", reason, advice);
  } catch (...) {
    fs::remove(partial, error);
    throw;
  }
  fs::rename(partial, file);
  return OpenFile(file);
}

}  // namespace graft
