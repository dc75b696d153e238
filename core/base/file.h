// Files, with every failure reported by path and cause, and writes that survive a crash.
#pragma once

#include <span>
#include <utility>

#include "base/text.h"

namespace graft::core {

/// An open file. A failure to read is an InputError, a failure to write an Error.
class File {
 public:
  static File read(const fs::path& path);
  /// Creates the file, or empties it.
  static File create(const fs::path& path);
  /// Creates the file if need be, and writes at its end.
  static File append(const fs::path& path);
  /// Takes over a descriptor; `path` is for messages.
  File(int descriptor, fs::path path) : descriptor_(descriptor), path_(std::move(path)) {}

  File(File&& other) noexcept : descriptor_(other.release()), path_(std::move(other.path_)) {}
  File& operator=(File&& other) noexcept;
  ~File();

  const fs::path& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }
  uint64_t size() const;

  /// Reads exactly `count` bytes. Threads may call it at the same time.
  void read_at(uint64_t offset, void* data, size_t count) const;
  /// The same, as a string; the range is checked before memory is taken.
  std::string read_at(uint64_t offset, uint64_t count) const;

  void write(const void* data, size_t count);
  void write(std::string_view text) { write(text.data(), text.size()); }
  /// Returns once the content is on the disk.
  void sync();
  /// Closes it, and reports the errors that some file systems hold back until then.
  void close();

 private:
  int descriptor_;
  fs::path path_;
};

/// The whole file. One of more than `limit` bytes is refused.
std::string read_file(const fs::path& path, uint64_t limit = uint64_t{1} << 31);

/// Writes a file aside, and puts it in place with one rename: readers see all of it or none.
class AtomicFile {
 public:
  explicit AtomicFile(const fs::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  /// Removes the partial file, if commit() was not reached.
  ~AtomicFile();

  File& file() { return file_; }
  /// With `durable`, the content reaches the disk before the name does.
  void commit(bool durable = true);

 private:
  fs::path path_;
  File file_;
};

void write_file(const fs::path& path, std::string_view content, bool durable = true);

/// Creates the folder and its parents.
void make_folder(const fs::path& path);

/// Renames a file or folder.
void move_path(const fs::path& from, const fs::path& to);

/// Returns once the folder's entries are on the disk.
void sync_folder(const fs::path& path);

/// The entries of a folder, sorted; none if it does not exist.
std::vector<fs::path> list_folder(const fs::path& path);

/// False if either does not exist.
bool is_same_folder(const fs::path& a, const fs::path& b);
/// `path`, absolute and without "." or ".." or a slash at the end. Links stay, except where ".."
/// leaves one: that leads to the parent of its target, as it does in the file system.
fs::path normal_path(const fs::path& path);

}  // namespace graft::core
