#include "archive/tar.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "base/bytes.h"

namespace graft::core {
namespace {

constexpr uint64_t block_size = 512;

using Reader = std::unique_ptr<archive, decltype(&archive_read_free)>;

Reader new_reader() {
  Reader reader(archive_read_new(), archive_read_free);
  if (!reader) throw std::bad_alloc();
  return reader;
}

std::string reason_of(const Reader& reader) {
  const char* reason = archive_error_string(reader.get());
  return reason == nullptr ? "no reason is known" : reason;
}

/// Steps through the regular files and hard links of an archive.
class Scanner {
 public:
  explicit Scanner(const fs::path& path) : file_(File::read(path)), size_(file_.size()) {
    archive_read_support_format_tar(archive_.get());
    archive_read_set_options(archive_.get(), "read_concatenated_archives");  // As `cat` joins them.
    if (archive_read_open_fd(archive_.get(), file_.descriptor(), 8 * block_size) == ARCHIVE_OK) return;
    fail("it is not a tar archive");
  }

  /// Returns false at the end.
  bool advance() {
    while (archive_entry* entry = next_entry()) {
      const char* name = archive_entry_pathname(entry);
      const char* target = archive_entry_hardlink(entry);
      member = {name == nullptr ? "" : name, static_cast<uint64_t>(archive_filter_bytes(archive_.get(), 0)),
                static_cast<uint64_t>(archive_entry_size(entry))};
      link_target = target == nullptr ? "" : target;
      if (archive_entry_sparse_count(entry) > 0) {
        fail("its file '", member.name, "' is sparse; pack it without --sparse");
      }
      if (member.offset > size_ || member.size > size_ - member.offset) fail("it is truncated");
      end_ = member.offset + ((member.size + block_size - 1) / block_size * block_size);
      if (target != nullptr || archive_entry_filetype(entry) == AE_IFREG) return true;
    }
    // Only the closing zeros tell a whole archive from one that was cut between two files.
    if (end_ + block_size > size_) fail("it is truncated");
    return false;
  }

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... cause) const {
    throw InputError(file_.path(), ": ", cause...);
  }

  TarMember member;
  std::string link_target;  ///< Empty unless the member is a hard link.

 private:
  archive_entry* next_entry() {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(archive_.get(), &entry);
    if (status == ARCHIVE_EOF) return nullptr;
    // The usual warning is about a name that the locale cannot spell; its bytes are kept.
    if (status == ARCHIVE_OK || status == ARCHIVE_WARN) return entry;
    fail("it is truncated or damaged after byte ", end_, ": ", reason_of(archive_));
  }

  File file_;
  uint64_t size_;
  uint64_t end_ = 0;
  Reader archive_ = new_reader();
};

std::map<std::string, TarMember> members_by_name(const fs::path& path) {
  std::map<std::string, TarMember> members;
  for (Scanner scanner(path); scanner.advance();) {
    if (scanner.link_target.empty()) members.emplace(scanner.member.name, scanner.member);
  }
  return members;
}

}  // namespace

bool is_compressed(const fs::path& path) {
  using namespace std::string_view_literals;
  const std::string start = read_start(File::read(path), 10);
  // "BZh" alone may begin the name of a plain archive's first file.
  return (start.starts_with("BZh") && start.ends_with("1AY&SY")) ||
         std::ranges::any_of(
             std::array{"\x1F\x8B"sv, "\xFD\x37zXZ"sv, "\x28\xB5\x2F\xFD"sv, "\x04\x22\x4D\x18"sv},
             [&](std::string_view magic) { return start.starts_with(magic); });
}

void decompress(const fs::path& path, const fs::path& plain) {
  const File file = File::read(path);
  const Reader reader = new_reader();
  for (const auto support :
       {archive_read_support_filter_gzip, archive_read_support_filter_bzip2, archive_read_support_filter_xz,
        archive_read_support_filter_zstd, archive_read_support_filter_lz4, archive_read_support_format_raw})
    support(reader.get());
  const auto check = [&](bool succeeded) {
    if (!succeeded) throw InputError(path, ": it is truncated or damaged: ", reason_of(reader));
  };
  std::vector<char> buffer(1 << 20);
  archive_entry* entry = nullptr;
  check(archive_read_open_fd(reader.get(), file.descriptor(), buffer.size()) == ARCHIVE_OK &&
        archive_read_next_header(reader.get(), &entry) == ARCHIVE_OK);
  AtomicFile out(plain);
  while (const la_ssize_t count = archive_read_data(reader.get(), buffer.data(), buffer.size())) {
    check(count > 0);
    out.file().write(buffer.data(), static_cast<size_t>(count));
  }
  out.commit();
}

void scan_tar(const fs::path& path, const std::function<void(const TarMember&)>& visit) {
  // Hard links are rare, so only an archive that has one pays for an index of names.
  std::optional<std::map<std::string, TarMember>> targets;
  for (Scanner scanner(path); scanner.advance();) {
    if (scanner.link_target.empty()) {
      visit(scanner.member);
      continue;
    }
    if (!targets) targets = members_by_name(path);
    const auto found = targets->find(scanner.link_target);
    if (found == targets->end()) {
      scanner.fail("its file '", scanner.member.name, "' is a link to '", scanner.link_target,
                   "', which it lacks");
    }
    visit({scanner.member.name, found->second.offset, found->second.size});
  }
}

}  // namespace graft::core
