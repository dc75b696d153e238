#include "eval/metric_totals.h"

#include <ATen/ops/cat.h>

#include "runtime/transfer.h"

namespace graft::core {
namespace {

/// The pictures and clips that the sample hook makes for a validation batch, one for each of its samples.
std::vector<Artefact> samples_for(const Experiment& experiment, const Call& forward) {
  std::vector<Artefact> made;
  Call call = make_call(experiment, forward.step);
  call.batch_size = forward.batch_size;
  call.first_sample = forward.first_sample;
  call.draws = Key(experiment.settings().seed) / "sample";
  call.input = [&]() -> const Map& { return *forward.batch; };
  call.on_progress = forward.on_progress;
  call.on_artefact = [&](const Artefact& artefact) {
    if (artefact.kind == Artefact::Kind::image || artefact.kind == Artefact::Kind::audio)
      made.push_back(artefact);
  };
  seed_generator(call.draws / call.first_sample);
  experiment.model().sample(call);
  return made;
}

Map sample_input_of(const MetricEntry& metric, const std::vector<Artefact>& made, const Call& forward) {
  const auto chosen = std::ranges::find_if(made, [&](const Artefact& artefact) {
    return metric.artefact.empty() || artefact.name == metric.artefact;
  });
  if (chosen == made.end() || chosen->array.shape()[0] != forward.batch_size) {
    std::vector<std::string> found;
    found.reserve(made.size());
    for (const Artefact& artefact : made)
      found.push_back(str(artefact.name, ' ', shape_text(artefact.array.shape())));
    throw InputError("metrics.", metric.name, " needs a picture or clip for each of ", forward.batch_size,
                     " samples, but the model makes: ", found.empty() ? "none" : join(found),
                     ". Set metrics.", metric.name,
                     ".artefact, or .slot to compare a prediction with its target.");
  }
  const char* field = chosen->kind == Artefact::Kind::image ? "image" : "audio";
  if (!forward.batch->tensor(field).defined()) {
    throw InputError("metrics.", metric.name, " compares samples with the field '", field,
                     "', which data.val lacks.");
  }
  Map input;
  input.set("generated", to_device(to_tensor(chosen->array), run_device()));
  input.set("real", forward.batch->tensor(field));
  return input;
}

/// The kind as which the metric gets its input. A classification slot may say that it is multi-label.
const char* input_kind_of(const MetricEntry& metric, const Map& input) {
  const Value* flag = metric.kind == GRAFT_SLOT_CLASSIFICATION ? input.find("multi_label") : nullptr;
  if (flag == nullptr || flag->view().as.integer == 0) return metric.kind.c_str();
  if (std::ranges::count(read_strings(metric.plugin->table.input_kinds), GRAFT_SLOT_MULTI_LABEL) == 0) {
    throw InputError("metrics.", metric.name, " needs one class of several, but the slot '", metric.slot,
                     "' is multi-label. Use a metric that fits that.");
  }
  return GRAFT_SLOT_MULTI_LABEL;
}

}  // namespace

void MetricTotals::Totals::add(const NamedTensors& more_sums, const NamedTensors& more_rows) {
  for (const auto& [name, value] : more_sums) {
    Tensor& sum = sums[name];
    if (sum.defined() && sum.sizes() != value.sizes())
      throw Error("the sum '", name, "' is ", summary(value), " after ", summary(sum));
    sum = sum.defined() ? sum.add_(value.to(sum.device()))
                        : value.detach().to(at::kDouble, /*non_blocking=*/false, /*copy=*/true);
  }
  for (const auto& [name, value] : more_rows) {
    if (value.dim() == 0 || sums.contains(name))
      throw Error("the rows '", name, "' need a first axis, and a name that no sum has");
    rows[name].push_back(
        value.detach().to(at::kCPU, value.scalar_type(), /*non_blocking=*/false, /*copy=*/true));
  }
}

NamedTensors MetricTotals::Totals::joined_rows() const {
  NamedTensors joined;
  for (const auto& [name, parts] : rows) joined[name] = at::cat(parts);
  return joined;
}

void MetricTotals::want_slots(Call& call) const {
  for (const MetricEntry& metric : experiment_->metrics) {
    if (!metric.reads_samples()) call.kept_slots.try_emplace(metric.slot);
  }
}

void MetricTotals::update(const Call& forward) {
  const std::vector<MetricEntry>& metrics = experiment_->metrics;
  const std::vector<Artefact> made = std::ranges::any_of(metrics, &MetricEntry::reads_samples)
                                         ? samples_for(*experiment_, forward)
                                         : std::vector<Artefact>();
  const PrecisionScope full_precision({});
  for (size_t i = 0; const MetricEntry& metric : metrics) {
    const Map input =
        metric.reads_samples() ? sample_input_of(metric, made, forward) : forward.kept_slots.at(metric.slot);
    Call call = make_call(*experiment_, forward.step,
                          {false,
                           forward.batch,
                           {forward.first_sample, forward.batch_size},
                           forward.carried,
                           forward.draws / "metrics" / metric.name});
    Map sums;
    Map rows;
    const InstanceOf<graft_metric>& plugin = *metric.plugin;
    plugin.call("update", plugin.table.update, &call, input_kind_of(metric, input), &input, &sums, &rows);
    plugin.check("update", [&] { totals_[i++].add(to_tensors(sums), to_tensors(rows)); });
  }
}

Validation MetricTotals::compute(const Group& group, int64_t step, const SampleSinks& sinks) const {
  Validation result;
  for (size_t i = 0; const MetricEntry& metric : experiment_->metrics) {
    const Totals& own = totals_[i++];
    const std::vector<NamedTensors> sums = group.collect(own.sums);
    const std::vector<NamedTensors> rows = group.collect(own.joined_rows());
    const Json scores = group.on_main([&] {
      Totals whole;
      for (size_t rank = 0; rank < sums.size(); ++rank) whole.add(sums[rank], rows[rank]);
      Map totals = to_map(whole.joined_rows());
      for (const auto& [name, sum] : whole.sums) totals.set(name, sum.cpu());

      const CpuScope on_cpu;
      const PrecisionScope full_precision({});
      std::vector<Metric> reported;
      Call call = make_call(*experiment_, step);
      call.batch = &totals;
      call.draws = Key(experiment_->settings().seed) / "metrics" / metric.name;
      call.metrics = &reported;
      call.on_artefact = [&](Artefact artefact) {
        artefact.prefix = metric.name + '-';
        if (sinks.artefact) sinks.artefact(artefact, "");
      };
      metric.plugin->call("compute", metric.plugin->table.compute, &call);
      Json found = Json::array();
      for (const Metric& each : reported)
        found.push_back({each.name, each.value.mean().item<double>(), each.flags});
      return found;
    });
    for (const Json& score : scores) {
      const std::string name = str("val/", metric.name, score[0].get<std::string>().empty() ? "" : "/",
                                   score[0].get<std::string>());
      result.metrics[name] = score[1];
      if ((score[2].get<uint32_t>() & GRAFT_METRIC_HIGHER_IS_BETTER) != 0)
        result.higher_is_better.insert(name);
    }
  }
  return result;
}

}  // namespace graft::core
