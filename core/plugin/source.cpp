#include "plugin/source.h"

#include "plugin/instance.h"
#include "runtime/modes.h"

namespace graft::core {

class PluginSource::Hooks : public InstanceOf<graft_source> {
 public:
  using InstanceOf::InstanceOf;
};

PluginSource::PluginSource(const Component& component, const Section& options)
    : hooks_(std::make_shared<Hooks>(component, options)) {
  hooks_->require("open", hooks_->table.open);
  hooks_->require("get", hooks_->table.get);
}

std::string PluginSource::help() const { return hooks_->help(); }

Json PluginSource::open(const Json& training) const {
  const CpuScope on_cpu;
  const c10::AutoGradMode no_gradients(false);
  const std::string prefix = "training.";
  Map data;
  for (auto& [key, value] : to_map(training).entries) data.set(prefix + key, std::move(value));
  hooks_->call("open", hooks_->table.open, &data);

  Json description = Json::object();
  hooks_->check("open", [&] {
    for (const auto& [key, value] : data.entries) {
      if (!key.starts_with(prefix)) description[key] = json_of(value.view());
    }
    if (!description["size"].is_number_integer() || description["size"] < 0)
      throw Error("it must set \"size\" to the number of samples");
  });
  return description;
}

Arrays PluginSource::get(int64_t index, uint64_t seed) const {
  const CpuScope on_cpu;
  const c10::AutoGradMode no_gradients(false);
  Map item;
  hooks_->call("get", hooks_->table.get, index, seed, &item);
  Arrays arrays;
  hooks_->check("get", [&] { arrays = to_arrays(item); });
  return arrays;
}

}  // namespace graft::core
