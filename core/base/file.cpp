#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"

namespace graft::core {
namespace {

[[noreturn]] void fail_to_write(const fs::path& path) {
  const int code = errno;
  throw Error("cannot write ", path, ": ", system_reason(code));
}

[[noreturn]] void fail_to_read(const fs::path& path, int code) {
  throw InputError("cannot read ", path, ": ", system_reason(code));
}

File open_to_write(const fs::path& path, int flags) {
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666);
  if (descriptor < 0) fail_to_write(path);
  return {descriptor, path};
}

fs::path partial_name(const fs::path& path) {
  return path.parent_path() / str('.', path.filename(), ".partial");
}

int open_partial(const fs::path& path) {
  return ::open(partial_name(path).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
}

}  // namespace

File File::read(const fs::path& path) {
  // Without O_NONBLOCK, opening a stray pipe would wait for ever.
  File file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), path);
  struct stat status{};
  if (file.descriptor_ < 0 || fstat(file.descriptor_, &status) != 0) fail_to_read(path, errno);
  if (S_ISDIR(status.st_mode)) fail_to_read(path, EISDIR);
  if (!S_ISREG(status.st_mode)) throw InputError("cannot read ", path, ": it is not a regular file");
  return file;
}

File File::create(const fs::path& path) { return open_to_write(path, O_TRUNC); }

File File::append(const fs::path& path) { return open_to_write(path, O_APPEND); }

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

uint64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail_to_read(path_, errno);
  return static_cast<uint64_t>(status.st_size);
}

void File::read_at(uint64_t offset, void* data, size_t count) const {
  for (size_t done = 0; done < count;) {
    const ssize_t got =
        pread(descriptor_, static_cast<char*>(data) + done, count - done, static_cast<off_t>(offset + done));
    if (got == 0) throw InputError(path_, " is truncated");
    if (got < 0 && errno != EINTR) fail_to_read(path_, errno);
    done += static_cast<size_t>(std::max<ssize_t>(got, 0));
  }
}

std::string File::read_at(uint64_t offset, uint64_t count) const {
  const uint64_t end = size();
  if (offset > end || count > end - offset) throw InputError(path_, " is truncated");
  std::string bytes(count, '\0');
  read_at(offset, bytes.data(), count);
  return bytes;
}

// NOLINTBEGIN(readability-make-member-function-const): these change the file.
void File::write(const void* data, size_t count) {
  for (size_t done = 0; done < count;) {
    const ssize_t put = ::write(descriptor_, static_cast<const char*>(data) + done, count - done);
    if (put < 0 && errno != EINTR) fail_to_write(path_);
    done += static_cast<size_t>(std::max<ssize_t>(put, 0));
  }
}

void File::sync() {
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail_to_write(path_);  // EINVAL: not supported here.
}
// NOLINTEND(readability-make-member-function-const)

void File::close() {
  if (::close(release()) != 0 && errno != EINTR) fail_to_write(path_);
}

std::string read_file(const fs::path& path, uint64_t limit) {
  const File file = File::read(path);
  const uint64_t size = file.size();
  if (size > limit) throw InputError(path, " has ", size, " bytes; the limit is ", limit);
  return file.read_at(0, size);
}

AtomicFile::AtomicFile(const fs::path& path) : path_(path), file_(open_partial(path), path) {
  if (file_.descriptor() < 0) fail_to_write(path);
}

AtomicFile::~AtomicFile() { unlink(partial_name(path_).c_str()); }

void AtomicFile::commit(bool durable) {
  if (durable) file_.sync();
  file_.close();
  if (rename(partial_name(path_).c_str(), path_.c_str()) != 0) fail_to_write(path_);
}

void write_file(const fs::path& path, std::string_view content, bool durable) {
  AtomicFile out(path);
  out.file().write(content);
  out.commit(durable);
}

void make_folder(const fs::path& path) {
  std::error_code failure;
  if (!path.empty()) fs::create_directories(path, failure);
  if (failure) throw Error("cannot create the folder ", path, ": ", failure.message());
}

void move_path(const fs::path& from, const fs::path& to) {
  std::error_code failure;
  fs::rename(from, to, failure);
  if (failure) throw Error("cannot move ", from, " to ", to, ": ", failure.message());
}

void sync_folder(const fs::path& path) {
  File folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), path);
  if (folder.descriptor() < 0) fail_to_write(path);
  folder.sync();
}

std::vector<fs::path> list_folder(const fs::path& path) {
  std::error_code failure;
  const fs::directory_iterator first(path, failure);
  if (failure && failure != std::errc::no_such_file_or_directory && failure != std::errc::not_a_directory)
    fail_to_read(path, failure.value());
  std::vector<fs::path> entries(first, fs::directory_iterator());
  std::ranges::sort(entries);
  return entries;
}

bool is_same_folder(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

fs::path normal_path(const fs::path& path) {
  fs::path normal;
  for (const fs::path& part : fs::absolute(path)) {
    if (part == "..") {
      std::error_code failure;
      const fs::path target = fs::is_symlink(normal, failure) ? fs::canonical(normal, failure) : normal;
      normal = (failure ? normal : target).parent_path();
    } else if (part != "." && !part.empty()) {
      normal /= part;
    }
  }
  return normal;
}

}  // namespace graft::core
