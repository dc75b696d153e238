#include "plugin/manifest.h"

#include <elf.h>
#include <graft/abi/entry.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace graft::core {
namespace {

#ifdef __aarch64__
constexpr Elf64_Half this_machine = EM_AARCH64;
#else
constexpr Elf64_Half this_machine = EM_X86_64;
#endif

constexpr uint64_t largest_section = 1 << 20;

template <class Entry>
std::vector<Entry> read_table(const File& file, uint64_t offset, size_t count) {
  const std::string bytes = file.read_at(offset, count * sizeof(Entry));
  std::vector<Entry> table(count);
  if (count > 0) std::memcpy(table.data(), bytes.data(), bytes.size());
  return table;
}

Elf64_Ehdr read_header(const File& file) {
  if (file.size() < SELFMAG || file.read_at(0, SELFMAG) != ELFMAG)
    throw InputError(file.path(), " is not a shared library");
  const Elf64_Ehdr header = read_table<Elf64_Ehdr>(file, 0, 1)[0];
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != this_machine)
    throw InputError(file.path(), " was built for another processor");
  if (header.e_type != ET_DYN) throw InputError(file.path(), " is not a shared library");
  const uint64_t size = file.size();
  for (const Elf64_Phdr& segment : read_table<Elf64_Phdr>(file, header.e_phoff, header.e_phnum)) {
    if (segment.p_offset > size || segment.p_filesz > size - segment.p_offset)
      throw InputError(file.path(), " is truncated");
  }
  return header;
}

std::string read_section(const File& file, const Elf64_Shdr& section) {
  if (section.sh_size > largest_section)
    throw InputError(file.path(), " has a manifest or section table past the limit of 1 MiB");
  return file.read_at(section.sh_offset, section.sh_size);
}

std::string manifest_section(const File& file) {
  const Elf64_Ehdr header = read_header(file);
  const auto sections = read_table<Elf64_Shdr>(file, header.e_shoff, header.e_shnum);
  if (header.e_shstrndx < sections.size()) {
    const std::string names = read_section(file, sections[header.e_shstrndx]);
    for (const Elf64_Shdr& section : sections) {
      if (section.sh_name < names.size() &&
          std::strcmp(names.c_str() + section.sh_name, GRAFT_MANIFEST_SECTION) == 0)
        return read_section(file, section);
    }
  }
  throw InputError(file.path(), " is not a graft plugin: it has no manifest");
}

}  // namespace

Manifest read_manifest(const File& file) {
  constexpr size_t most_components = 1000;
  Manifest manifest{.name = file.path().stem()};
  std::istringstream records(manifest_section(file));
  for (std::string record; std::getline(records, record, '\0');) {
    const size_t equals = record.find('=');
    if (equals == std::string::npos || equals + 1 == record.size()) continue;
    const std::string key = record.substr(0, equals);
    const std::string value = record.substr(equals + 1);
    if (key == "name") manifest.name = value;
    if (key == "version") manifest.version = value;
    if (key == "libtorch") manifest.libtorch = value;
    if (key == "abi") {
      char dot = 0;
      std::istringstream(value) >> manifest.abi_major >> dot >> manifest.abi_minor;
    }
    if (const size_t colon = value.find(':'); key == "provides" && colon != std::string::npos) {
      Manifest::Provision provision{value.substr(0, colon), value.substr(colon + 1)};
      if (std::ranges::count(manifest.provides, provision) == 0)
        manifest.provides.push_back(std::move(provision));
      if (manifest.provides.size() > most_components)
        throw InputError(file.path(), " lists more than ", most_components, " components");
    }
  }
  if (manifest.abi_major <= 0) throw InputError(file.path(), " has a manifest that names no ABI version");
  return manifest;
}

}  // namespace graft::core
