#include "plugin/shared_object.h"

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
std::vector<Entry> entries_in(std::string_view bytes) {
  std::vector<Entry> table(bytes.size() / sizeof(Entry));
  if (!table.empty()) bytes.copy(reinterpret_cast<char*>(table.data()), table.size() * sizeof(Entry));
  return table;
}

template <class Entry>
std::vector<Entry> read_table(const File& file, uint64_t offset, size_t count) {
  return entries_in<Entry>(file.read_at(offset, count * sizeof(Entry)));
}

/// Zeros, if it lies beyond the bytes.
template <class Entry>
Entry entry_at(std::string_view bytes, size_t offset) {
  const auto one = entries_in<Entry>(bytes.substr(std::min(offset, bytes.size()), sizeof(Entry)));
  return one.empty() ? Entry{} : one.front();
}

std::string string_at(const std::string& strings, uint64_t offset) {
  return offset < strings.size() ? strings.c_str() + offset : "";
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

std::string read_small_section(const File& file, const Elf64_Shdr& section) {
  if (section.sh_size > largest_section)
    throw InputError(file.path(), " has a manifest or section table past the limit of 1 MiB");
  return file.read_at(section.sh_offset, section.sh_size);
}

}  // namespace

SharedObject::SharedObject(const File& file)
    : file_(&file),
      header_(read_header(file)),
      sections_(read_table<Elf64_Shdr>(file, header_.e_shoff, header_.e_shnum)) {}

std::optional<std::string> SharedObject::section(std::string_view name) const {
  if (header_.e_shstrndx >= sections_.size()) return std::nullopt;
  const std::string names = read_small_section(*file_, sections_[header_.e_shstrndx]);
  for (const Elf64_Shdr& candidate : sections_) {
    if (candidate.sh_name < names.size() && names.c_str() + candidate.sh_name == name)
      return read_small_section(*file_, candidate);
  }
  return std::nullopt;
}

std::pair<std::string, std::string> SharedObject::table_with_strings(uint32_t type) const {
  for (const Elf64_Shdr& table : sections_) {
    if (table.sh_type != type || table.sh_link >= sections_.size()) continue;
    const Elf64_Shdr& strings = sections_[table.sh_link];
    return {file_->read_at(table.sh_offset, table.sh_size),
            file_->read_at(strings.sh_offset, strings.sh_size)};
  }
  return {};
}

std::vector<std::string> SharedObject::exports() const {
  const auto [table, strings] = table_with_strings(SHT_DYNSYM);
  std::vector<std::string> names;
  for (const Elf64_Sym& symbol : entries_in<Elf64_Sym>(table)) {
    if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS &&
        ELF64_ST_BIND(symbol.st_info) != STB_LOCAL)
      names.push_back(string_at(strings, symbol.st_name));
  }
  return names;
}

std::vector<std::string> SharedObject::needed_libraries() const {
  const auto [table, strings] = table_with_strings(SHT_DYNAMIC);
  std::vector<std::string> names;
  for (const Elf64_Dyn& entry : entries_in<Elf64_Dyn>(table)) {
    if (entry.d_tag == DT_NEEDED) names.push_back(string_at(strings, entry.d_un.d_val));
  }
  return names;
}

std::vector<std::string> SharedObject::needed_versions() const {
  const auto [table, strings] = table_with_strings(SHT_GNU_verneed);
  std::vector<std::string> names;
  // A chain of libraries, each with a chain of versions. Every link leads forwards.
  for (size_t library = 0, next_library = 1; next_library != 0; library += next_library) {
    const auto need = entry_at<Elf64_Verneed>(table, library);
    for (size_t version = library + need.vn_aux, next = need.vn_cnt; next != 0; version += next) {
      const auto entry = entry_at<Elf64_Vernaux>(table, version);
      names.push_back(string_at(strings, entry.vna_name));
      next = entry.vna_next;
    }
    next_library = need.vn_next;
  }
  return names;
}

}  // namespace graft::core
