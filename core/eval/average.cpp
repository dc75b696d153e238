#include "eval/average.h"

#include "base/log.h"
#include "experiment/calls.h"
#include "experiment/weights/load.h"
#include "runtime/device.h"
#include "runtime/modes.h"

namespace graft::core {
namespace {

bool is_loss_state(const std::string& name) { return name.starts_with("losses."); }

/// Names, types and shapes, as lines that can be compared.
std::set<std::string> layout_of(const SafetensorsReader& reader) {
  std::set<std::string> layout;
  for (const auto& [name, stored] : reader.entries()) {
    if (!is_loss_state(name))
      layout.insert(str(name, ' ', dtype_name(stored.dtype), shape_text(stored.shape)));
  }
  return layout;
}

SafetensorsReader open_model(const Checkpoint& checkpoint) {
  return SafetensorsReader(File::read(checkpoint.folder() / model_file));
}

/// Runs the training phases on one batch, for the sake of their BatchNorm statistics alone.
void forward_all_phases(const Experiment& experiment, const Batch& batch, int64_t step, Key key) {
  Call transforming = make_call(experiment, step);
  transforming.training = 1;
  transforming.draws = key;
  const Map tensors = to_map(device_batch(batch, *experiment.active.transforms.train, transforming));
  Map carried;
  seed_generator(key);
  Call call = make_call(experiment, step, {true, &tensors, {0, batch.size}, &carried, key});
  for (const Stage& stage : experiment.structure().stages) {
    for (const Phase& phase : stage.phases) fill_slots(experiment, call, phase, &Term::has_weight);
  }
}

/// Recomputes BatchNorm statistics for averaged weights, as SWA does. Returns the number of batches used.
int64_t recalibrate_norms(Experiment& experiment, int64_t step) {
  const std::vector<Variable>& variables = experiment.model().variables();
  const Settings& settings = experiment.settings();
  const auto floating = [](const Variable& variable) {
    return variable.is_buffer() && variable.tensor.is_floating_point();
  };
  if (settings.average.norm_batches == 0 || std::ranges::none_of(variables, floating)) return 0;

  const Dataset& data = experiment.data.train();
  const int64_t size =
      std::min({data.size(), settings.train.batch_size,
                settings.train.micro_batch_size > 0 ? settings.train.micro_batch_size : INT64_MAX});
  const DataOrder order{Key(settings.seed) / "recalibrate", data.size(), size, true};
  const Buffers buffers(variables);
  const Buffers::Copy before = buffers.copy();
  const c10::AutoGradMode no_gradients(false);
  const PrecisionScope precision({experiment.forward_type()});
  const NormRecalibration recalibration;
  const auto touched = [&](const Tensor& buffer) { return recalibration.touched(buffer); };

  int64_t done = 0;
  while (done < settings.average.norm_batches) {
    forward_all_phases(experiment, training_batch(data, order, order.advance({}, done), {0, size}), step,
                       order.key / done);
    if (std::ranges::none_of(buffers.persistent(), touched)) break;
    ++done;
  }
  for (size_t i = 0; i < before.size(); ++i) {
    if (!touched(buffers.persistent()[i])) buffers.persistent()[i].copy_(before[i]);
  }
  return done;
}

/// The mean of each floating-point tensor, summed in float64 and rounded once. Other tensors, and
/// the state of losses, come from the last checkpoint.
Arrays average_checkpoints(const std::vector<Checkpoint>& checkpoints) {
  const std::set<std::string> layout = layout_of(open_model(checkpoints.back()));
  for (const Checkpoint& checkpoint : checkpoints) {
    std::vector<std::string> odd;
    std::ranges::set_symmetric_difference(layout, layout_of(open_model(checkpoint)), std::back_inserter(odd));
    if (!odd.empty()) {
      throw InputError(checkpoint.folder(), " and ", checkpoints.back().folder(),
                       " differ in their tensors: ", join_some(odd));
    }
  }

  NamedTensors sums;
  for (const Checkpoint& checkpoint : checkpoints) {
    const SafetensorsReader reader = open_model(checkpoint);
    for (const auto& [name, stored] : reader.entries()) {
      const Tensor tensor = to_tensor(reader.read(name));
      if (is_loss_state(name) || (!tensor.is_floating_point() && !tensor.is_complex())) continue;
      Tensor& sum = sums[name];
      sum =
          sum.defined() ? sum.add_(tensor) : tensor.to(c10::promoteTypes(tensor.scalar_type(), at::kDouble));
    }
  }
  Arrays result = checkpoints.back().read(model_file);
  for (const auto& [name, sum] : sums)
    to_tensor(result[name]).copy_(sum.div_(static_cast<double>(checkpoints.size())));
  return result;
}

}  // namespace

void write_average(Experiment& experiment, const CheckpointStore& store, std::vector<int64_t> steps,
                   const fs::path& out) {
  std::ranges::sort(steps);
  if (const auto twice = std::ranges::adjacent_find(steps); twice != steps.end())
    throw InputError("step ", *twice, " is listed twice");
  std::vector<Checkpoint> checkpoints;
  for (const int64_t step : steps) {
    if (!fs::exists(store.path_of(step)))
      throw InputError("there is no checkpoint of step ", step, "; the run has: ", join(store.steps()));
    checkpoints.push_back(open_checkpoint(store.path_of(step)));
  }

  Arrays averaged = average_checkpoints(checkpoints);
  if (const std::string misfit = restore_variables(experiment, averaged); !misfit.empty())
    throw InputError("the checkpoints do not fit the model: ", misfit);
  // One checkpoint's statistics already belong to its weights.
  const int64_t batches = steps.size() > 1 ? recalibrate_norms(experiment, steps.back()) : 0;
  for (const Variable& variable : experiment.model().variables())
    averaged[variable.full_name()] = to_array(variable.tensor);
  write_safetensors(out, averaged,
                    {{"run", normal_path(store.path_of(0)).parent_path().parent_path()},
                     {"steps", join(steps, ",")},
                     {"norm_batches", str(batches)},
                     {weights_note_key, description_to_save(experiment)}});
  log::info("averaged the steps ", join(steps), " into ", out,
            batches == 0 ? "" : str(", with BatchNorm statistics from ", batches, " training batches"));
}

}  // namespace graft::core
