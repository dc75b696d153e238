#include "plugin/model.h"

#include <cmath>

#include "runtime/modes.h"

namespace graft::core {
namespace {

void check_prediction(const std::string& name, const Value& value, int64_t rows) {
  const Tensor& tensor = value.tensor();
  const auto require = [&](bool holds, const std::string& rule) {
    if (holds) return;
    throw Error("the output '", name, "' must be ", rule, ", but it is ",
                tensor.defined() ? summary(tensor) : kind_name(value.kind()));
  };
  require(tensor.defined() && tensor.dim() > 0 && tensor.size(0) == rows && !tensor.is_complex(),
          str("a real tensor with a row for each of the ", rows, " samples"));
  if (name == "path") throw Error("no output may be called 'path', which is the host's column");
  const auto is = [&](at::ScalarType type, int64_t rank) {
    return tensor.scalar_type() == type && tensor.dim() == rank;
  };
  if (name == "label") require(is(at::kLong, 1) || is(at::kBool, 2), "int64 [N] or bool [N, classes]");
  if (name == "mask") require(is(at::kLong, 3) && tensor.numel() > 0, "int64 [N, H, W]");
  if (name == "image")
    require(tensor.is_floating_point() && tensor.dim() == 4 && tensor.numel() > 0, "floats [N, C, H, W]");
}

}  // namespace

Tensor weighted_sum(const std::vector<TermValue>& terms) {
  Tensor total;
  for (const TermValue& term : terms) {
    const Tensor part = term.weight == 1 ? term.value : term.value.mul(term.weight);
    total = total.defined() ? total.add(part) : part;
  }
  return total;
}

Model::Model(Component component, const Section& options, const Section& sample_options)
    : Instance(std::move(component), options), hooks_(hooks<graft_model>()) {
  check("its table of hooks", [&] { given(hooks_.forward, "forward"); });
  setup_.sample_options = sample_options;
  create(hooks_.create, hooks_.destroy);
  check("create", [&] { setup_.structure.complete(); });
}

void Model::build(const Json& data, ModelOpener opener, Arrays earlier_files) {
  setup_.earlier_files = std::move(earlier_files);
  Instance::build(hooks_.build, data, std::move(opener));
  setup_.earlier_files.clear();
}

void Model::run_optional(const char* name, graft_error* (*hook)(void*, graft_context*), Call& call) const {
  if (hook != nullptr) run(name, [&] { return hook(self_, &call); });
}

void Model::forward(Call& call) const {
  const ScopedValue filling(call.structure, &structure());
  run_optional("forward", hooks_.forward, call);
  check("forward", [&] {
    for (const std::string& slot : call.wanted) check_slot(*structure().find_slot(slot), call.slots[slot]);
  });
}

Tensor Model::combine(Call& call, const std::vector<TermValue>& terms) const {
  if (hooks_.loss == nullptr) return weighted_sum(terms);
  std::vector<graft_term> views;
  std::vector<const graft_term*> pointers;
  views.reserve(terms.size());
  pointers.reserve(terms.size());
  for (const TermValue& term : terms) {
    views.push_back({sizeof(graft_term), 0, term.name.c_str(), term.slot.c_str(), term.weight,
                     lend(term.value), term.options});
    pointers.push_back(&views.back());
  }
  return run_for_scalar("loss", [&](graft_tensor** total) {
    return hooks_.loss(self_, &call, pointers.data(), pointers.size(), total);
  });
}

double Model::weigh(Call& call) const {
  auto weight = static_cast<double>(call.batch_size);
  if (!weighs()) return weight;
  const CpuScope on_cpu;
  run("weigh", [&] { return hooks_.weigh(self_, &call, &weight); });
  if (!std::isfinite(weight) || weight < 0)
    throw Error('[', name(), "] weigh: the weight must be 0 or more, but it is ", weight);
  return weight;
}

Map Model::predict(Call& call) const {
  Map outputs;
  run("predict", [&] { return hooks_.predict(self_, &call, &outputs); });
  check("predict", [&] {
    if (outputs.entries.empty()) throw Error("it gave no outputs");
    for (const auto& [name, value] : outputs.entries) check_prediction(name, value, call.batch_size);
  });
  return outputs;
}

Arrays Model::translate(const char* hook, const Arrays& from,
                        const std::function<graft_error*(const Map*, Map*)>& body) const {
  const CpuScope on_cpu;
  const c10::AutoGradMode no_gradients(false);
  const Map source = to_map(from);
  Map result;
  run(hook, [&] { return body(&source, &result); });
  Arrays arrays;
  check(hook, [&] { arrays = to_arrays(result); });
  return arrays;
}

Arrays Model::import_weights(const Arrays& foreign) const {
  if (hooks_.import_weights == nullptr) return foreign;
  return translate("import_weights", foreign,
                   [&](const Map* from, Map* to) { return hooks_.import_weights(self_, from, to); });
}

Arrays Model::own_weights(const std::string& network) const {
  Arrays own;
  for (const Variable& variable : variables()) {
    if (variable.network != network) continue;
    const Array& array = own[variable.name] = to_array(variable.tensor.detach().to(variable.declared_type));
    for (const std::string& name : variable.tied_names) own[name] = array;
  }
  return own;
}

Arrays Model::export_weights(const std::string& network) const {
  Arrays own = own_weights(network);
  if (hooks_.export_weights == nullptr) return own;
  return translate("export_weights", own, [&](const Map* from, Map* to) {
    return hooks_.export_weights(self_, network.c_str(), from, to);
  });
}

Arrays Model::export_archive(const std::string& extension, const Arrays& weights) const {
  return translate("export_archive", weights, [&](const Map* from, Map* to) {
    return hooks_.export_archive(self_, extension.c_str(), from, to);
  });
}

HubExport Model::export_folder(const std::string& network) const {
  Map files;
  HubExport result{.tensors = translate("export_folder", own_weights(network), [&](const Map* from, Map* to) {
                     return hooks_.export_folder(self_, from, to, &files);
                   })};
  check("export_folder", [&] {
    for (const auto& [name, text] : files.entries) {
      if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos)
        throw Error("'", name, "' cannot be the name of a file in the folder");
      if (text.kind() != GRAFT_VALUE_STRING)
        throw Error("the file '", name, "' must be a string, but it is ", kind_name(text.kind()));
      result.files[name] = text.view().as.string;
    }
  });
  return result;
}

Loss::Loss(Component component, const Section& options)
    : Instance(std::move(component), options), hooks_(hooks<graft_loss>()) {
  check("its table of hooks", [&] { given(hooks_.loss, "loss"); });
  setup_.structure.networks = {options.key()};
  create(hooks_.create, hooks_.destroy);
}

Tensor Loss::compute(Call& call, const std::string& kind, const Map& slot) const {
  return run_for_scalar(
      "loss", [&](graft_tensor** value) { return hooks_.loss(self_, &call, kind.c_str(), &slot, value); });
}

}  // namespace graft::core
