// Runs the model on the validation data.
#include "eval/batch_artefacts.h"
#include "eval/inference.h"
#include "eval/metric_totals.h"
#include "runtime/transfer.h"

namespace graft::core {
namespace {

/// One rank's sums over its batches.
class MetricSums {
 public:
  void add(const std::vector<Metric>& metrics) {
    for (const Metric& metric : metrics) {
      if ((metric.flags & GRAFT_METRIC_HIGHER_IS_BETTER) != 0) higher_.insert(metric.name);
      if ((metric.flags & GRAFT_METRIC_TOTAL) != 0) {
        add_total(metric.name, metric.value.cpu());
      } else {
        means_.add(metric.name, metric.value.item<double>(), metric.weight);
      }
    }
  }

  Json save() const {
    Json saved = {{"means", means_}, {"higher", higher_}, {"totals", Json::object()}};
    for (const auto& [name, total] : totals_) {
      const Array array = to_array(total);
      saved["totals"][name] = {{"shape", array.shape()},
                               {"values", std::vector(array.as<double>().begin(), array.as<double>().end())}};
    }
    return saved;
  }

  void add(const Json& saved) {
    means_.add(saved["means"].get<Means>());
    higher_.merge(saved["higher"].get<std::set<std::string>>());
    for (const auto& [name, total] : saved["totals"].items()) {
      const Array array(DType::f64, total["shape"].get<Shape>());
      std::ranges::copy(total["values"].get<std::vector<double>>(), array.as<double>().begin());
      add_total(name, to_tensor(array));
    }
  }

  Map totals() const {
    Map map;
    for (const auto& [name, total] : totals_) map.set(name, total.to(run_device()));
    return map;
  }
  Validation result() const { return {means_.values(), higher_}; }

 private:
  void add_total(const std::string& name, const Tensor& value) {
    Tensor& total = totals_[name];
    total = total.defined() ? total.add(value) : value;
  }

  Means means_;
  NamedTensors totals_;
  std::set<std::string> higher_;
};

std::vector<Metric> validate_batch(const Experiment& experiment, const Batch& batch, int64_t step,
                                   const SampleSinks& sinks, MetricTotals& totals) {
  const Key key = Key(experiment.settings().seed) / "validate";
  seed_generator(key / batch.first);
  const double weight = weight_of(experiment, step, /*training=*/false, batch.fields, {0, batch.size});
  Call transforming = make_call(experiment, step);
  transforming.draws = key;
  const Map tensors = to_map(device_batch(batch, *experiment.active.transforms.val, transforming));
  Map carried;
  std::vector<Metric> metrics;
  Call call = make_call(experiment, step, {false, &tensors, {batch.first, batch.size}, &carried, key});
  call.metrics = &metrics;
  totals.want_slots(call);

  // Terms count whether or not they have started, so that val/loss means one thing all along.
  std::vector<TermValue> terms;
  for (const Stage& stage : experiment.structure().stages) {
    for (const Phase& phase : stage.phases) {
      std::ranges::move(compute_terms(experiment, call, phase, &Term::has_weight), std::back_inserter(terms));
    }
  }
  if (!terms.empty()) metrics.push_back({"val/loss", weighted_sum(terms)});
  call.phase = "";
  sinks.connect(call, str(batch.first));
  experiment.model().evaluate(call);
  totals.update(call);
  for (Metric& metric : metrics) metric.weight = weight;
  return metrics;
}

Json validate_part(Experiment& experiment, const Group& group, int64_t step, const SampleSinks& sinks,
                   MetricTotals& totals) {
  const Settings& settings = experiment.settings();
  const Dataset& data = experiment.data.val();
  const IndexRange part = shard_of(data.size(), group.rank(), group.size());
  const int64_t size = inference_batch_size(settings, group.size());
  const int64_t count = (part.count + size - 1) / size;
  const auto make = [&, allocate = batch_allocator()](int64_t number) {
    return plain_batch(data, Key(settings.seed),
                       {part.first + (number * size), std::min(size, part.count - (number * size))},
                       allocate);
  };
  const int64_t workers = experiment.hardware.workers;
  Prefetcher batches(make, count, workers, workers * experiment.data.loader.prefetch);

  MetricSums sums;
  BadSamples bad(data, experiment.data.loader);
  BatchArtefacts artefacts(sinks.artefact);
  const SampleSinks bounded{std::ref(artefacts), sinks.progress};
  try {
    for (int64_t number = 0; number < count; ++number) {
      if (sinks.progress) sinks.progress(number, count);
      const Batch batch = batches.next();
      if (const std::string reason = bad.note(batch); !reason.empty()) throw InputError(reason);
      if (batch.size > 0) sums.add(validate_batch(experiment, batch, step, bounded, totals));
    }
  } catch (const Interrupted&) {
    return nullptr;
  }
  artefacts.flush();
  Json saved = sums.save();
  saved["bad"] = bad.seen();
  return saved;
}

}  // namespace

int64_t inference_batch_size(const Settings& settings, int ranks) {
  const int64_t in_training = shard_of(settings.train.batch_size, 0, ranks).count;
  const int64_t micro_batch = settings.train.micro_batch_size;
  return settings.eval_batch_size.value_or(micro_batch > 0 ? std::min(in_training, micro_batch)
                                                           : in_training);
}

Validation validate(Experiment& experiment, const Group& group, int64_t step, const SampleSinks& sinks) {
  if (!experiment.metrics.empty()) group.on_all([&] { experiment.build_metrics(); });
  const InferenceScope scope(experiment);
  MetricTotals of_plugins(experiment);
  MetricSums whole;
  std::set<int64_t> bad;
  for (const Json& part :
       group.on_all([&] { return validate_part(experiment, group, step, sinks, of_plugins); })) {
    if (part.is_null()) throw Interrupted();
    whole.add(part);
    bad.merge(part["bad"].get<std::set<int64_t>>());
  }
  if (const std::string reason = BadSamples(experiment.data.val(), experiment.data.loader).add(bad);
      !reason.empty())
    throw InputError(reason);

  const Map totals = whole.totals();
  std::vector<Metric> metrics;
  Call call = make_call(experiment, step);
  call.batch = &totals;
  call.metric_prefix = "val/";
  call.metrics = &metrics;
  const SampleSinks quiet{.artefact = group.is_main() ? sinks.artefact : nullptr};
  quiet.connect(call);
  group.on_all([&] {
    experiment.model().summarize(call);
    whole.add(metrics);
  });
  // Where a name is both a model's and an entry's, the config has the last word.
  Validation result = of_plugins.compute(group, step, sinks);
  Validation of_model = whole.result();
  std::erase_if(of_model.higher_is_better,
                [&](const std::string& name) { return result.metrics.contains(name); });
  result.metrics.merge(of_model.metrics);
  result.higher_is_better.merge(of_model.higher_is_better);
  if (!bad.empty()) result.metrics["val/bad_samples"] = static_cast<double>(bad.size());
  return result;
}

}  // namespace graft::core
