#include "train/inference.h"

#include "base/escape.h"
#include "plugin/modes.h"
#include "train/batch_artefacts.h"
#include "train/device.h"
#include "train/micro_batch.h"

namespace graft::core {
namespace {

class InferenceScope {
 public:
  explicit InferenceScope(const Experiment& experiment)
      : buffers_(experiment.buffers()),
        as_before_(buffers_),
        no_gradients_(false),
        precision_({forward_type(experiment.settings.train)}) {}

 private:
  Buffers buffers_;
  BufferGuard as_before_;
  c10::AutoGradMode no_gradients_;
  PrecisionScope precision_;
};

void connect(Call& call, const Outlets& outlets, const std::string& part) {
  call.on_progress = outlets.progress;
  call.on_artefact = [&outlets, part](const Artefact& artefact) {
    if (outlets.artefact) outlets.artefact(artefact, part);
  };
}

/// One rank's sums over its batches.
class Tally {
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
    Json saved = {{"means", means_.save()}, {"higher", higher_}, {"totals", Json::object()}};
    for (const auto& [name, total] : totals_) {
      const Array array = to_array(total);
      saved["totals"][name] = {{"shape", array.shape()},
                               {"values", std::vector(array.as<double>().begin(), array.as<double>().end())}};
    }
    return saved;
  }

  void add(const Json& saved) {
    means_.add(saved["means"]);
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
                                   const Outlets& outlets) {
  const Key key = Key(experiment.settings.seed) / "validate";
  seed_generator(key / batch.first);
  const Map tensors = upload(batch.fields);
  Map carried;
  std::vector<Metric> metrics;
  Call call = experiment.new_call(step);
  call.share = weight_of(experiment, batch.fields, {0, batch.size}, call);
  const double weight = std::exchange(call.share, 1);
  call.batch = &tensors;
  call.batch_size = batch.size;
  call.carried = &carried;
  call.draws = key;
  call.first_sample = batch.first;
  call.metrics = &metrics;

  // Terms count whether or not they have started, so that val/loss means one thing all along.
  std::vector<TermValue> terms;
  for (const Stage& stage : experiment.structure().stages) {
    for (const Phase& phase : stage.phases) {
      std::ranges::move(experiment.run_phase(call, phase, &Term::has_weight), std::back_inserter(terms));
    }
  }
  if (!terms.empty()) metrics.push_back({"val/loss", weighted_sum(terms)});
  call.phase = "";
  connect(call, outlets, str(batch.first));
  experiment.model.evaluate(call);
  for (Metric& metric : metrics) metric.weight = weight;
  return metrics;
}

Json validate_part(Experiment& experiment, const Group& group, int64_t step, int64_t workers,
                   const Outlets& outlets) {
  const Settings& settings = experiment.settings;
  const Dataset& data = experiment.val_data();
  const Share part = share_of(data.size(), group.rank(), group.size());
  const int64_t in_training = share_of(settings.train.batch_size, 0, group.size()).count;
  const int64_t size = settings.eval_batch_size.value_or(
      settings.train.micro_batch_size > 0 ? std::min(in_training, settings.train.micro_batch_size)
                                          : in_training);
  const int64_t count = (part.count + size - 1) / size;
  const auto make = [&, allocate = batch_allocator()](int64_t number) {
    return plain_batch(data, Key(settings.seed),
                       {part.first + (number * size), std::min(size, part.count - (number * size))},
                       allocate);
  };
  Prefetcher batches(make, count, workers, workers * experiment.loader.prefetch);

  Tally tally;
  BadSamples bad(data, experiment.loader);
  BatchArtefacts artefacts(outlets.artefact);
  const Outlets bounded{std::ref(artefacts), outlets.progress};
  try {
    for (int64_t number = 0; number < count; ++number) {
      if (outlets.progress) outlets.progress(number, count);
      const Batch batch = batches.next();
      if (const std::string reason = bad.note(batch); !reason.empty()) throw InputError(reason);
      if (batch.size > 0) tally.add(validate_batch(experiment, batch, step, bounded));
    }
  } catch (const Interrupted&) {
    return nullptr;
  }
  artefacts.flush();
  Json saved = tally.save();
  saved["bad"] = bad.seen();
  return saved;
}

Call sampling_call(const Experiment& experiment, int64_t step, int64_t count, const Outlets& outlets) {
  Call call = experiment.new_call(step);
  call.batch_size = count;
  call.draws = Key(experiment.settings.seed) / "sample";
  seed_generator(call.draws);
  connect(call, outlets, "");
  return call;
}

/// Returns whether the model asked for the file.
bool sample_file(const Experiment& experiment, int64_t step, const Outlets& outlets, const InputFile& file) {
  const Map input = upload(experiment.read_input(file.path));
  const std::string name = file.path.filename();
  bool asked = false;
  Call call = sampling_call(experiment, step, 1, outlets);
  call.input_name = name.c_str();
  call.input = [&]() -> const Map& {
    asked = true;
    return input;
  };
  call.on_artefact = [&](Artefact artefact) {
    artefact.prefix = file.label + '-';
    if (outlets.artefact) outlets.artefact(artefact, "");
  };
  experiment.model.sample(call);
  return asked;
}

}  // namespace

Validation validate(Experiment& experiment, const Group& group, int64_t step, int64_t workers,
                    const Outlets& outlets) {
  const InferenceScope scope(experiment);
  Tally whole;
  std::set<int64_t> bad;
  for (const Json& part :
       group.together([&] { return validate_part(experiment, group, step, workers, outlets); })) {
    if (part.is_null()) throw Interrupted();
    whole.add(part);
    bad.merge(part["bad"].get<std::set<int64_t>>());
  }
  if (const std::string reason = BadSamples(experiment.val_data(), experiment.loader).add(bad);
      !reason.empty())
    throw InputError(reason);

  const Map totals = whole.totals();
  std::vector<Metric> metrics;
  Call call = experiment.new_call(step);
  call.batch = &totals;
  call.metric_prefix = "val/";
  call.metrics = &metrics;
  const Outlets quiet{.artefact = group.is_main() ? outlets.artefact : nullptr};
  connect(call, quiet, "");
  group.together([&] {
    experiment.model.summarize(call);
    whole.add(metrics);
    return Json();
  });
  Validation result = whole.result();
  if (!bad.empty()) result.metrics["val/bad_samples"] = static_cast<double>(bad.size());
  return result;
}

std::vector<std::string> sample(Experiment& experiment, int64_t step, const Outlets& outlets) {
  const InferenceScope scope(experiment);
  if (experiment.input.path.empty()) {
    Call call = sampling_call(experiment, step, experiment.settings.sample_count, outlets);
    std::optional<Map> input;
    call.input = [&]() -> const Map& {
      if (input) return *input;
      const Dataset& data = experiment.has_val_data() ? experiment.val_data() : experiment.train_data();
      const int64_t count = std::min(call.batch_size, data.size());
      return input.emplace(
          upload(training_batch(data, {call.draws, data.size(), count, true}, {}, {0, count}).fields));
    };
    experiment.model.sample(call);
    return {};
  }

  std::vector<std::string> problems;
  const std::vector<InputFile> files = list_input(experiment.input.path);
  for (int64_t done = 0; const InputFile& file : files) {
    if (outlets.progress && files.size() > 1) outlets.progress(done++, std::ssize(files));
    try {
      if (!sample_file(experiment, step, outlets, file)) {
        return {str("the model '", experiment.model.name(), "' takes no input with these settings")};
      }
    } catch (const InputError& error) {
      const std::string_view reason = error.what();
      problems.push_back(reason.starts_with(file.path.string()) ? str(reason) : str(file.path, ": ", reason));
    }
  }
  // A result must lead back to its input.
  Artefact index{.kind = Artefact::Kind::text, .name = "inputs"};
  for (const InputFile& file : files) {
    if (file.abridged) index.text += str(printable(file.label), '\t', printable(file.path.string()), '\n');
  }
  if (!index.text.empty() && outlets.artefact) outlets.artefact(index, "");
  return problems;
}

void sample_given(Experiment& experiment, const Outlets& outlets, const Map& given, int64_t count) {
  const InferenceScope scope(experiment);
  Call call = sampling_call(experiment, 0, count, outlets);
  call.given_draws = &given;
  call.input = [&]() -> const Map& { return given; };
  experiment.model.sample(call);
}

}  // namespace graft::core
