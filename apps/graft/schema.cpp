#include "command.h"
#include "options/json_schema.h"

namespace graft::core {

void define_schema(Command& command) {
  auto& plugin_path = command.make<std::vector<fs::path>>();
  command.plugin_path(plugin_path);
  command.action([&] {
    console::reserve_stdout();
    Registry registry(plugin_search_path(plugin_path));
    print(to_text(config_schema(registry), /*indented=*/true) + '\n');
    return 0;
  });
}

}  // namespace graft::core
