#include "archive/tar.h"

#include <archive.h>
#include <archive_entry.h>

#include "support/inputs.h"

namespace graft::core {
namespace {

using namespace std::string_literals;

using Contents = std::map<std::string, std::string>;

/// A folder, the files, and a hard link named "link" to the first of them.
std::string tar(const Contents& files, int (*set_format)(archive*)) {
  std::string bytes(1 << 16, '\0');
  size_t size = 0;
  archive* out = archive_write_new();
  set_format(out);
  archive_write_set_options(out, "hdrcharset=BINARY");
  archive_write_open_memory(out, bytes.data(), bytes.size(), &size);
  const auto add = [&](const std::string& name, unsigned type, const std::string& content,
                       const char* target) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_filetype(entry, type);
    archive_entry_set_size(entry, std::ssize(content));
    if (target != nullptr) archive_entry_set_hardlink(entry, target);
    archive_write_header(out, entry);
    archive_write_data(out, content.data(), content.size());
    archive_entry_free(entry);
  };
  add("folder", AE_IFDIR, "", nullptr);
  for (const auto& [name, content] : files) add(name, AE_IFREG, content, nullptr);
  add("link", AE_IFREG, "", files.begin()->first.c_str());
  archive_write_free(out);
  return bytes.substr(0, size);
}

TEST(Tar, MembersAreFoundAndCutsRefused) {
  const Scratch scratch;
  Random random{Key(1)};
  const auto file = [&](std::string_view content) { return scratch.write("sample", content); };
  const auto tar_refusal = [&](std::string_view content) {
    return input_error([&] { scan_tar(file(content), [](const TarMember&) {}); });
  };
  Contents files;
  for (const std::string& name : {"a.jpg"s, "café.cls"s, "folder/" + std::string(200, 'x')}) {
    files[name] = bytes_of(noise(random, DType::u8, {random.below(9000)}));
  }
  files["empty"] = "";
  Contents expected = files;
  expected["link"] = files["a.jpg"];
  for (const auto format : {archive_write_set_format_gnutar, archive_write_set_format_pax}) {
    const std::string bytes = tar(files, format);
    Contents found;
    scan_tar(file(bytes),
             [&](const TarMember& member) { found[member.name] = bytes.substr(member.offset, member.size); });
    EXPECT_EQ(found, expected);
    for (size_t length = 0; length <= bytes.size() - 1024; length += 256) {
      ASSERT_THAT(tar_refusal(bytes.substr(0, length)),
                  HasSubstr(length < 512 ? "sample: it is" : "sample: it is truncated"))
          << length;
    }
  }
  EXPECT_THAT(tar_refusal(std::string(2000, 'x')), HasSubstr("not a tar archive"));
}

}  // namespace
}  // namespace graft::core
