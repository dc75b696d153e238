#include "abi/operator_list.h"

#include "base/file.h"

namespace graft::core {

OperatorList read_operator_list(const fs::path& path) {
  OperatorList list;
  for (const std::string& line : split(read_file(path), '\n')) {
    std::istringstream words(line.substr(0, line.find('#')));
    for (std::string word; words >> word;) {
      const bool typed = !word.starts_with('!');
      const std::string name = "aten::" + word.substr(typed ? 0 : 1);
      list.all.insert(name);
      if (typed) list.typed.insert(name);
    }
  }
  return list;
}

}  // namespace graft::core
