// Runs the model's sample hook.
#include "base/escape.h"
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

/// Returns whether the model asked for the file.
bool sample_file(const Experiment& experiment, int64_t step, const SampleSinks& sinks,
                 const InputFile& file) {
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
    if (sinks.artefact) sinks.artefact(artefact, "");
  };
  experiment.model().sample(call);
  return asked;
}

}  // namespace

std::vector<std::string> sample(Experiment& experiment, int64_t step, const SampleSinks& sinks) {
  const InferenceScope scope(experiment);
  if (experiment.input.path.empty()) {
    Call call = sampling_call(experiment, step, experiment.settings().sample_count, sinks);
    std::optional<Map> input;
    call.input = [&]() -> const Map& {
      if (input) return *input;
      const Dataset& data = experiment.data.has_val() ? experiment.data.val() : experiment.data.train();
      const int64_t count = std::min(call.batch_size, data.size());
      const Batch batch = training_batch(data, {call.draws, data.size(), count, true}, {}, {0, count});
      return input.emplace(to_map(device_batch(batch, data.transforms(), call)));
    };
    experiment.model().sample(call);
    return {};
  }

  std::vector<std::string> problems;
  const std::vector<InputFile> files = list_input(experiment.input.path);
  for (int64_t done = 0; const InputFile& file : files) {
    if (sinks.progress && files.size() > 1) sinks.progress(done++, std::ssize(files));
    try {
      if (!sample_file(experiment, step, sinks, file)) {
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

void sample_given(Experiment& experiment, const SampleSinks& sinks, const Map& given, int64_t count) {
  const InferenceScope scope(experiment);
  Call call = sampling_call(experiment, 0, count, sinks);
  call.given_draws = &given;
  call.input = [&]() -> const Map& { return given; };
  experiment.model().sample(call);
}

}  // namespace graft::core
