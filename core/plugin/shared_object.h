// Reading an ELF shared library as data, without loading it.
#pragma once

#include <elf.h>

#include <optional>

#include "base/file.h"

namespace graft::core {

/// Anything wrong with the file is an InputError that names it.
class SharedObject {
 public:
  /// Checks that the file, which it borrows, is a whole shared library for this processor.
  explicit SharedObject(const File& file);

  /// The content of a small section.
  std::optional<std::string> section(std::string_view name) const;
  /// The symbols that it offers to others.
  std::vector<std::string> exports() const;
  /// The libraries that it needs, such as "libc.so.6".
  std::vector<std::string> needed_libraries() const;
  /// The symbol versions that it needs from them, such as "GLIBC_2.17".
  std::vector<std::string> needed_versions() const;

 private:
  /// The first section of a type, and the strings that it refers to; both empty if there is none.
  std::pair<std::string, std::string> table_with_strings(uint32_t type) const;

  const File* file_;
  Elf64_Ehdr header_;
  std::vector<Elf64_Shdr> sections_;
};

}  // namespace graft::core
