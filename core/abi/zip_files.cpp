#include "abi/zip_files.h"

#include "abi/boundary.h"
#include "abi/host_table.h"
#include "archive/zip.h"
#include "base/bounds.h"
#include "base/bytes.h"

namespace graft::core {
namespace {

struct OpenZip {
  explicit OpenZip(const fs::path& path) : file(File::read(path)) {
    naming(path, [&] {
      if (!read_start(file, 2).starts_with("PK")) throw InputError("it is not a zip archive");
      members = zip::read_directory(file);
      uint64_t allowed = bounds::expansion(file.size());
      for (const auto& [name, member] : members) {
        if (member.size > allowed)
          throw InputError("its members expand past the limit of 256 MiB + 64 times its size");
        allowed -= member.size;
      }
    });
  }

  Array read(const std::string& name) const {
    return naming(file.path(), [&] {
      const auto member = members.find(name);
      if (member == members.end()) throw InputError("it has no member '", name, "'");
      Array bytes(DType::u8, {static_cast<int64_t>(member->second.size)});
      zip::read_member(file, member->second, bytes.data());
      return bytes;
    });
  }

  File file;
  std::map<std::string, zip::Member> members;
};

graft_error* read_zip_member(void* state, const graft_map* inputs, graft_map* outputs) {
  return guarded([&] {
    const Value* name = inputs->find("name");
    if (name == nullptr || name->kind() != GRAFT_VALUE_STRING) throw Error("`read` needs the string 'name'");
    outputs->set("bytes", to_tensor(static_cast<const OpenZip*>(state)->read(name->view().as.string)));
  });
}

}  // namespace

Map open_zip(const fs::path& path) {
  auto opened = std::make_unique<OpenZip>(path);
  Json names = Json::array();
  Json sizes = Json::array();
  for (const auto& [name, member] : opened->members) {
    names.push_back(name);
    sizes.push_back(member.size);
  }
  Map archive;
  archive.set("names", Value::from_json(names));
  archive.set("sizes", Value::from_json(sizes, GRAFT_VALUE_INTS));

  const std::shared_ptr<graft_function> read(
      new graft_function{1, read_zip_member, opened.release(),
                         [](void* state) { delete static_cast<OpenZip*>(state); }},
      host_table().function_release);
  archive.set("read", Value({GRAFT_VALUE_FUNCTION, 0, {.function = read.get()}}));
  return archive;
}

void write_zip(const fs::path& path, const Arrays& members) {
  AtomicFile out(path);
  zip::Writer writer(out.file());
  for (const auto& [name, bytes] : members)
    writer.add(name, {static_cast<const char*>(bytes.data()), bytes.bytes()});
  writer.finish();
  out.commit();
}

}  // namespace graft::core
