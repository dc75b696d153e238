#include "base/scratch.h"

#include <cstdlib>

#include "base/error.h"

namespace graft::core {

ScratchFolder::ScratchFolder(const std::string& purpose) {
  std::string name = fs::canonical(fs::temp_directory_path()) / str("graft-", purpose, "-XXXXXX");
  if (mkdtemp(name.data()) == nullptr) throw Error("cannot create ", name, ": ", system_reason(errno));
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace graft::core
