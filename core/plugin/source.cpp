#include "plugin/source.h"

#include "plugin/instance.h"
#include "runtime/modes.h"

namespace graft::core {

class PluginSource::Hooks : public InstanceOf<graft_source> {
 public:
  using InstanceOf::InstanceOf;

  uint32_t content() const { return table.content(self_); }
};

PluginSource::PluginSource(const Component& component, const Section& options)
    : hooks_(std::make_shared<Hooks>(component, options)) {
  hooks_->require("open", hooks_->table.open);
  hooks_->require("get", hooks_->table.get);
}

std::string PluginSource::help() const { return hooks_->help(); }

uint32_t PluginSource::content() const {
  uint32_t code = GRAFT_CONTENT_TENSORS;
  hooks_->check("content", [&] {
    if (hooks_->table.content != nullptr) code = hooks_->content();
    if (code > GRAFT_CONTENT_AUDIO) throw Error(code, " is no GRAFT_CONTENT_* code");
  });
  return code;
}

bool PluginSource::can_list() const { return hooks_->table.list != nullptr; }

Json PluginSource::open(const Json& training, const Json& request) const {
  const CpuScope on_cpu;
  const c10::AutoGradMode no_gradients(false);
  const std::string prefix = "training.";
  Map data;
  for (auto& [key, value] : to_map(training).entries) data.set(prefix + key, std::move(value));
  for (auto& [key, value] : to_map(request).entries) data.set("request." + key, std::move(value));
  hooks_->call("open", hooks_->table.open, &data);

  Json description = Json::object();
  hooks_->check("open", [&] {
    for (const auto& [key, value] : data.entries) {
      if (!key.starts_with(prefix) && !key.starts_with("request.")) description[key] = json_of(value.view());
    }
    if (!description["size"].is_number_integer() || description["size"] < 0)
      throw Error("it must set \"size\" to the number of samples");
  });
  return description;
}

PluginSource::Listing PluginSource::list(int64_t size) const {
  const CpuScope on_cpu;
  Map given;
  hooks_->call("list", hooks_->table.list, &given);
  Listing listing;
  hooks_->check("list", [&] {
    const auto column = [&](const std::string& name) {
      const Tensor tensor = given.tensor(name);
      if (tensor.scalar_type() != at::kLong || tensor.dim() != 1 || tensor.size(0) != size)
        throw Error("'", name, "' must be int64 [", size, "], but it is ", summary(tensor));
      return to_array(tensor);
    };
    listing.identities = listing.keys = column("keys");
    for (const auto& [key, value] : given.entries) {
      if (key == "identities") listing.identities = column(key);
      if (key == "labels") listing.labels = column(key);
      if (key == "divided") listing.divided = json_of(value.view()) == true;
      if (key == "left_out") json_of(value.view()).get_to(listing.left_out);
    }
  });
  return listing;
}

PluginSource::Names PluginSource::names(int64_t index) const {
  Map given;
  hooks_->call("name", hooks_->table.name, index, &given);
  Names names;
  hooks_->check("name", [&] {
    const Json texts = to_object(given);
    names = {texts.value("name", ""), texts.value("place", "")};
  });
  return names;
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
