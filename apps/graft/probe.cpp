// `graft probe`: real training steps on one given batch, with all that they compute written down.
#include "base/log.h"
#include "command.h"
#include "eval/inference.h"
#include "experiment/bring_up.h"
#include "experiment/weights/load.h"
#include "output_guard.h"
#include "runtime/transfer.h"
#include "step/stepper.h"

namespace graft::core {
namespace {

constexpr const char* sample_noise = "sample_noise";

using Renames = std::map<std::string, std::string>;

/// Replaces the longest leading run of dotted parts that `renames` has.
std::string renamed(const Renames& renames, const std::string& name) {
  for (size_t end = name.size(); end != std::string::npos && end > 0; end = name.rfind('.', end - 1)) {
    if (const auto found = renames.find(name.substr(0, end)); found != renames.end())
      return found->second + name.substr(end);
  }
  return name;
}

/// The batch, and a description of the data as far as the batch shows it.
std::pair<Batch, Json> read_batch(const fs::path& path, const Arrays& arrays) {
  Batch batch{.fields = arrays};
  batch.fields.erase(sample_noise);
  if (batch.fields.empty()) throw InputError(path, " holds no batch");
  const auto& [first_name, first] = *batch.fields.begin();
  Json description;
  for (const auto& [name, array] : batch.fields) {
    if (array.shape().empty() || array.shape()[0] != first.shape()[0] || array.shape()[0] == 0) {
      throw InputError(path, ": '", name, "' is ", shape_text(array.shape()), " and '", first_name, "' is ",
                       shape_text(first.shape()), ", but all must start with the number of samples");
    }
    description["shape." + name] = Shape(array.shape().begin() + 1, array.shape().end());
  }
  description["size"] = batch.size = first.shape()[0];
  return {batch, description};
}

class ProbeResults {
 public:
  explicit ProbeResults(const Renames& renames) : renames_(&renames) {}

  /// The first value of a name stays. A rename may be of the name alone, or of it with its group.
  void add(const std::string& group, const std::string& name, const Array& array) {
    arrays_.emplace(renamed(*renames_, str(group, '.', renamed(*renames_, name))), array);
  }
  void add(const std::string& group, const std::string& name, const Tensor& tensor) {
    add(group, name, to_array(tensor.detach().clone()));
  }
  const Arrays& arrays() const { return arrays_; }

 private:
  const Renames* renames_;
  Arrays arrays_;
};

void add_losses(ProbeResults& results, const Values& metrics) {
  for (const auto& [name, value] : metrics) {
    if (!name.starts_with("loss/")) continue;
    const Array scalar(DType::f32, {});
    scalar.as<float>()[0] = static_cast<float>(value);
    results.add("loss", join(split(name.substr(5), '/'), "."), scalar);
  }
}

void probe(const ConfigArguments& arguments, const fs::path& weights_path, const fs::path& batch_path,
           const fs::path& out) {
  LoadedConfig loaded = load_for_training(arguments);
  loaded.weights_path = weights_path;
  Experiment experiment(std::move(loaded));
  const Arrays given = read_weights(batch_path).tensors;
  const auto [batch, description] = read_batch(batch_path, given);
  experiment.active.settings.train.batch_size = batch.size;
  bring_up(experiment, {.data_description = description});

  Renames backwards;
  for (const auto& [own, theirs] : experiment.probe_renames) backwards[theirs] = own;
  Weights weights = open_weights(weights_path);
  for (const auto& [name, array] : std::exchange(weights.tensors, {}))
    weights.tensors[renamed(backwards, name)] = array;
  if (weights.under.empty()) weights.everything.clear();
  const std::set<std::string> found = load_weights(experiment, weights, experiment.loaded.weights.at(0));
  for (const Variable& variable : experiment.variables()) {
    if (!found.contains(variable.network) && !variable.network.starts_with("losses."))
      throw InputError(weights_path, " lacks the network '", variable.network, "'");
  }

  ProbeResults results(experiment.probe_renames);
  if (given.contains(sample_noise)) {
    const Map tensors = to_map(upload(given));
    const auto keep = [&](const Artefact& artefact, const std::string& /*part*/) {
      if (artefact.kind != Artefact::Kind::text) results.add("sample", artefact.name, artefact.array);
    };
    sample_given(experiment, {.artefact = keep}, tensors, batch.size);
  }

  experiment.draws_from_batch = true;
  const Group alone;
  Stepper stepper(experiment, alone);
  const std::vector batches(static_cast<size_t>(experiment.structure().batches_per_step()), batch);
  const StepObserver observer{
      .on_output = [&](const std::string& name,
                       const Tensor& tensor) { results.add("output", name, tensor); },
      .on_gradient = [&](const Variable& parameter,
                         const Tensor& gradient) { results.add("grad", parameter.full_name(), gradient); }};
  for (int64_t step = 1; step <= experiment.timeline.total_steps; ++step) {
    const StepResult result = stepper.run(step, batches, step == 1 ? observer : StepObserver());
    if (!result.failure.empty()) throw Error(result.failure);
    if (step == 1) add_losses(results, stepper.take_metrics(/*wait=*/true).back().means.values());
  }
  auto files = stepper.tensors();
  for (const auto& [name, tensor] : files[model_file]) results.add("final", name, tensor);
  for (const auto& [name, tensor] : files[ema_file]) results.add("ema", name, tensor);
  write_safetensors(out, results.arrays());
  log::info("wrote ", results.arrays().size(), " tensors to ", out);
}

}  // namespace

void define_probe(Command& command) {
  auto& arguments = command.make<ConfigArguments>();
  auto& weights = command.make<fs::path>();
  auto& batch = command.make<fs::path>();
  auto& out = command.make<fs::path>();
  command.required("CONFIG", arguments.from, "A config; it needs no data");
  command.overrides(arguments);
  command.required("--weights FILE", weights, "The weights to start from");
  command.required("--batch FILE", batch, "The batch's tensors, and those that stand in for named draws");
  command.required("--out FILE", out, "The safetensors file to write");
  command.action([&] {
    guard_output(out, OutputKind::weights, arguments, {weights, batch});
    probe(arguments, weights, batch, out);
    return 0;
  });
}

}  // namespace graft::core
