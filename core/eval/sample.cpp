// Runs the model's sample hook.
#include <iomanip>

#include "base/escape.h"
#include "base/log.h"
#include "data/field_shapes.h"
#include "eval/inference.h"
#include "runtime/transfer.h"

namespace graft::core {
namespace {

Call sampling_call(const Experiment& experiment, int64_t step, int64_t count, const SampleSinks& sinks) {
  Call call = make_call(experiment, step);
  call.batch_size = count;
  call.draws = Key(experiment.settings().seed) / "sample";
  seed_generator(call.draws);
  sinks.connect(call);
  return call;
}

const Dataset& real_samples(Experiment& experiment) {
  return experiment.data.has_val() ? experiment.data.val() : experiment.data.train();
}

/// Those of the call's samples that the data has: the same ones each time.
Map real_batch(const Dataset& data, const Call& call) {
  const int64_t end = std::min(call.first_sample + call.batch_size, data.size());
  if (end <= call.first_sample)
    throw InputError("the model works on real samples, and ", data.key(), " has only ", data.size());
  const Batch batch = training_batch(data, {call.draws, data.size(), end, true}, {},
                                     {call.first_sample, end - call.first_sample});
  return to_map(device_batch(batch, data.transforms(), call));
}

/// The same of the latest batch that a program has given, if that is all the data there is.
Map real_input(Experiment& experiment, const Call& call) {
  const Dataset& data = real_samples(experiment);
  const std::vector<Batch>& given = experiment.data.given_batches;
  if (data.source().has_samples() || given.empty()) return real_batch(data, call);
  const int64_t count = std::min(call.batch_size, given.front().size);
  const TransformChain& transforms = *experiment.active.transforms.val;
  return slice_batch(device_batch(given.front(), transforms, call), {0, count});
}

/// Passes on each sample's rows as an artefact of their own. Rows that do not divide among the samples stay
/// together, under the first sample's number.
void split_by_sample(const Artefact& artefact, IndexRange samples, int64_t total, const SampleSinks& sinks) {
  if (samples.first == 0 && sinks.before_parts) sinks.before_parts(artefact.label(), total);
  const auto number = [](int64_t sample) { return str(std::setfill('0'), std::setw(6), sample); };
  const Shape& shape = artefact.array.shape();
  if (shape.empty() || shape[0] == 0 || shape[0] % samples.count != 0) {
    sinks.artefact(artefact, number(samples.first));
    return;
  }
  const int64_t rows = shape[0] / samples.count;
  const Tensor whole = to_tensor(artefact.array);
  Artefact own = artefact;
  own.columns = artefact.columns > 0 ? std::min(artefact.columns, rows) : 0;
  for (int64_t i = 0; i < samples.count; ++i) {
    own.array = to_array(whole.narrow(0, i * rows, rows));
    sinks.artefact(own, number(samples.first + i));
  }
}

bool has_varying_lengths(const Dataset& data) {
  return std::ranges::any_of(field_shapes(data.description()),
                             [](const auto& field) { return std::ranges::count(field.second, -1) > 0; });
}

/// The first sample is made alone, which shows whether the model takes real ones. Those may be fewer than
/// `sample.count`, and are not batched if they would be padded, which would make each depend on the others.
void sample_in_batches(Experiment& experiment, int64_t step, const SampleSinks& sinks) {
  int64_t count = experiment.settings().sample_count;
  int64_t size = inference_batch_size(experiment.settings(), 1);
  std::map<std::string, Artefact> texts;
  for (IndexRange part{0, 1}; part.count > 0; part.count = std::min(size, count - part.first)) {
    Call call = sampling_call(experiment, step, part.count, sinks);
    call.first_sample = part.first;
    seed_generator(call.draws / part.first);
    call.on_progress = [&](int64_t /*done*/, int64_t /*total*/) {
      if (sinks.progress) sinks.progress(part.first, count);
    };
    call.on_progress(0, 0);
    std::optional<Map> input;
    call.input = [&]() -> const Map& {
      if (input) return *input;
      const Dataset& data = real_samples(experiment);
      if (data.size() < count)
        log::warn("the model works on real samples, and ", data.key(), " has only ", data.size());
      count = std::min(count, data.size());
      if (has_varying_lengths(data)) size = 1;
      return input.emplace(real_batch(data, call));
    };
    call.on_artefact = [&](const Artefact& artefact) {
      if (artefact.kind != Artefact::Kind::text) {
        split_by_sample(artefact, part, count, sinks);
      } else if (const auto [entry, is_first] = texts.try_emplace(artefact.name, artefact); !is_first) {
        entry->second.text += artefact.text;
      }
    };
    experiment.model().sample(call);
    part.first += part.count;
  }
  for (const auto& [name, text] : texts) sinks.artefact(text, "");
}

/// Returns whether the model asked for the file.
bool sample_file(const Experiment& experiment, int64_t step, const SampleSinks& sinks, const InputFile& file,
                 bool separately) {
  Call call = sampling_call(experiment, step, 1, sinks);
  TransformChain& transforms = *experiment.active.transforms.val;
  const Batch batch{.fields = read_input(file.path, experiment.data.for_inference(), transforms,
                                         experiment.data_description(), experiment.input.fit),
                    .size = 1};
  const Map input = to_map(content_of(file.path) == Content::tensors ? upload(batch.fields)
                                                                     : device_batch(batch, transforms, call));
  const std::string name = file.path.filename();
  bool asked = false;
  call.input_name = name.c_str();
  call.input = [&]() -> const Map& {
    asked = true;
    return input;
  };
  call.on_artefact = [&](Artefact artefact) {
    artefact.prefix = file.label + '-';
    // A tensor file may hold many samples.
    const Shape shape = batch.fields.empty() ? Shape() : batch.fields.begin()->second.shape();
    if (separately && artefact.kind != Artefact::Kind::text && !shape.empty() && shape[0] > 1) {
      split_by_sample(artefact, {0, shape[0]}, shape[0], sinks);
    } else if (sinks.artefact) {
      sinks.artefact(artefact, "");
    }
  };
  experiment.model().sample(call);
  return asked;
}

}  // namespace

std::vector<std::string> sample(Experiment& experiment, int64_t step, const SampleSinks& sinks,
                                bool separately) {
  const InferenceScope scope(experiment);
  if (experiment.input.path.empty() && separately) {
    sample_in_batches(experiment, step, sinks);
    return {};
  }
  if (experiment.input.path.empty()) {
    Call call = sampling_call(experiment, step, experiment.settings().sample_count, sinks);
    std::optional<Map> input;
    call.input = [&]() -> const Map& { return input ? *input : input.emplace(real_input(experiment, call)); };
    experiment.model().sample(call);
    return {};
  }

  std::vector<std::string> problems;
  const std::vector<InputFile> files = list_input(experiment.input.path);
  for (int64_t done = 0; const InputFile& file : files) {
    if (sinks.progress && files.size() > 1) sinks.progress(done++, std::ssize(files));
    try {
      if (!sample_file(experiment, step, sinks, file, separately)) {
        return {str("the model '", experiment.model().name(), "' takes no input with these settings")};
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
  if (!index.text.empty() && sinks.artefact) sinks.artefact(index, "");
  return problems;
}

void sample_rows(Experiment& experiment, int64_t step, const SampleSinks& sinks, IndexRange samples,
                 const NamedTensors& given) {
  const InferenceScope scope(experiment);
  Call call = sampling_call(experiment, step, samples.count, sinks);
  call.first_sample = samples.first;
  seed_generator(call.draws / samples.first);
  const Map draws = to_map(given);
  NamedTensors unused = given;
  call.given_draws = &draws;
  call.on_given_draw = [&](const std::string& name) { unused.erase(name); };
  std::optional<Map> input;
  call.input = [&]() -> const Map& {
    if (input) return *input;
    if (unused.empty()) return input.emplace(real_input(experiment, call));
    return input.emplace(
        to_map(transform_batch(std::exchange(unused, {}), samples, *experiment.active.transforms.val, call)));
  };
  experiment.model().sample(call);
  if (!unused.empty()) {
    throw InputError("the model '", experiment.model().name(),
                     "' takes no input with these settings, and has no ", "draw named '",
                     unused.begin()->first, "'");
  }
}

void sample_given(Experiment& experiment, const SampleSinks& sinks, const Map& given, int64_t count) {
  const InferenceScope scope(experiment);
  Call call = sampling_call(experiment, 0, count, sinks);
  call.given_draws = &given;
  call.input = [&]() -> const Map& { return given; };
  experiment.model().sample(call);
}

}  // namespace graft::core
