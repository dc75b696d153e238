#include "transfer.h"

#include <archive.h>
#include <archive_entry.h>
#include <openssl/evp.h>
#include <zlib.h>

#include <iomanip>
#include <memory>

#include "base/error.h"
#include "base/file.h"
#include "base/system.h"

namespace graft::core {
namespace {

using Archive = std::unique_ptr<archive, int (*)(archive*)>;

Archive open_archive(const fs::path& path) {
  Archive reader(archive_read_new(), archive_read_free);
  archive_read_support_filter_all(reader.get());
  archive_read_support_format_ar(reader.get());
  archive_read_support_format_tar(reader.get());
  if (archive_read_open_filename(reader.get(), path.c_str(), 1 << 16) != ARCHIVE_OK)
    throw Error("cannot open ", path.filename(), ": ", archive_error_string(reader.get()));
  return reader;
}

/// Writes the regular members that `wanted` accepts into `folder`, under their last names alone.
template <class Wanted>
void extract(const fs::path& path, const fs::path& folder, const Wanted& wanted) {
  const Archive reader = open_archive(path);
  for (archive_entry* entry = nullptr; archive_read_next_header(reader.get(), &entry) == ARCHIVE_OK;) {
    const char* stored = archive_entry_pathname(entry);
    const std::string name = fs::path(stored == nullptr ? "" : stored).filename();
    if (archive_entry_filetype(entry) != AE_IFREG || !wanted(name)) continue;
    File out = File::create(folder / name);
    if (archive_read_data_into_fd(reader.get(), out.descriptor()) != ARCHIVE_OK)
      throw Error("cannot unpack ", name, ": ", archive_error_string(reader.get()));
    out.close();
  }
}

std::string digest_of(const fs::path& path, const EVP_MD* kind, const std::string& header) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> digest(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_DigestInit_ex(digest.get(), kind, nullptr);
  EVP_DigestUpdate(digest.get(), header.data(), header.size());
  File file = File::read(path);
  std::string block(1 << 20, '\0');
  if (path.extension() == ".gz") {
    const std::unique_ptr<gzFile_s, int (*)(gzFile)> stream(gzdopen(file.release(), "rb"), gzclose);
    for (int count = 0;
         (count = gzread(stream.get(), block.data(), static_cast<unsigned>(block.size()))) > 0;)
      EVP_DigestUpdate(digest.get(), block.data(), static_cast<size_t>(count));
  } else {
    for (uint64_t offset = 0, size = file.size(); offset < size; offset += block.size()) {
      const size_t count = std::min<uint64_t>(block.size(), size - offset);
      file.read_at(offset, block.data(), count);
      EVP_DigestUpdate(digest.get(), block.data(), count);
    }
  }
  std::vector<unsigned char> sum(static_cast<size_t>(EVP_MD_get_size(kind)));
  EVP_DigestFinal_ex(digest.get(), sum.data(), nullptr);
  std::string text;
  for (const int byte : sum) text += str(std::hex, std::setfill('0'), std::setw(2), byte);
  return text;
}

}  // namespace

void unpack_debian_package(const std::string& package, const std::set<std::string>& names,
                           const fs::path& folder) {
  std::string unshown;
  const int status = run_program({"apt-get", "download", "--", package}, folder, &unshown);
  if (status == 127) throw Error("there is no apt-get");
  if (status != 0)
    throw Error("apt does not know the package, or cannot reach it; `apt-get update` may help");
  for (const fs::path& file : list_folder(folder)) {
    if (file.extension() == ".deb")
      extract(file, folder, [](const std::string& name) { return name.starts_with("data.tar"); });
  }
  for (const fs::path& file : list_folder(folder)) {
    if (file.filename().string().starts_with("data.tar"))
      extract(file, folder, [&](const std::string& name) { return names.contains(name); });
  }
}

std::string sha256_of(const fs::path& path) { return digest_of(path, EVP_sha256(), ""); }

std::string git_hash_of(const fs::path& path) {
  return digest_of(path, EVP_sha1(), str("blob ", fs::file_size(path), '\0'));
}

}  // namespace graft::core
