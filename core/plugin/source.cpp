#include "plugin/source.h"

#include "plugin/instance.h"
#include "runtime/modes.h"

namespace graft::core {

class PluginSource::Hooks : public Instance {
 public:
  Hooks(const Component& component, const Section& options)
      : Instance(component, options), table(hooks<graft_source>()) {
    check("its table of hooks", [&] {
      given(table.open, "open");
      given(table.get, "get");
    });
    create(table.create, table.destroy);
  }

  /// Runs a hook that fills a map, and returns what `read` makes of that.
  template <class Hook, class Read>
  auto collect(const char* hook_name, const Hook& hook, const Read& read) const {
    const CpuScope on_cpu;
    const c10::AutoGradMode no_gradients(false);
    Map map;
    run(hook_name, [&] { return hook(self_, &map); });
    decltype(read(map)) result;
    check(hook_name, [&] { result = read(map); });
    return result;
  }

  graft_source table;
};

PluginSource::PluginSource(const Component& component, const Section& options)
    : hooks_(std::make_shared<Hooks>(component, options)) {}

std::string PluginSource::help() const { return read_string(hooks_->table.help); }

Json PluginSource::open(const Json& training) const {
  const std::string prefix = "training.";
  const auto hook = [&](void* self, graft_map* data) {
    for (auto& [key, value] : to_map(training).entries) data->set(prefix + key, std::move(value));
    return hooks_->table.open(self, data);
  };
  return hooks_->collect("open", hook, [&](const Map& map) {
    Json description = Json::object();
    for (const auto& [key, value] : map.entries) {
      if (!key.starts_with(prefix)) description[key] = json_of(value.view());
    }
    if (!description["size"].is_number_integer() || description["size"] < 0)
      throw Error("it must set \"size\" to the number of samples");
    return description;
  });
}

Arrays PluginSource::get(int64_t index, uint64_t seed) const {
  return hooks_->collect(
      "get", [&](void* self, graft_map* item) { return hooks_->table.get(self, index, seed, item); },
      to_arrays);
}

}  // namespace graft::core
