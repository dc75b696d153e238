#include "eval/predict.h"

#include "command.h"
#include "common/progress_bar.h"
#include "eval/trained_model.h"
#include "output_guard.h"
#include "runtime/signals.h"

namespace graft::core {
namespace {

using WriterFactory = std::unique_ptr<PredictionWriter> (*)(PredictionTarget);

WriterFactory writer_for(const fs::path& out) {
  const std::string ending = ending_of(out.string());
  if (ending == "csv") return make_csv_writer;
  if (ending == "jsonl") return make_jsonl_writer;
  if (ending == "safetensors") return make_data_set_writer;
  throw InputError("--out ", out, " must end in .csv, .jsonl or .safetensors");
}

struct PredictArguments : InferenceArguments {
  fs::path input;
  fs::path out;
};

PredictionCounts write_predictions(const PredictArguments& arguments, TrainedModel& trained,
                                   const Dataset& data, WriterFactory make_writer) {
  const Experiment& experiment = trained.experiment;
  PredictionTarget target{.path = arguments.out,
                          .classes = experiment.class_names(),
                          .input_classes = data.description().value("classes", ClassNames()),
                          .threads = experiment.hardware.workers};
  if (target.classes.empty()) target.classes = experiment.data_description().value("classes", ClassNames());
  target.before_write = [&](const fs::path& path, bool holds_earlier_result) {
    guard_prediction(path, holds_earlier_result, arguments, {arguments.weights, arguments.input}, data);
  };
  const std::unique_ptr<PredictionWriter> writer = make_writer(std::move(target));

  catch_signals();  // So that what is half written is removed.
  ProgressBar bar;
  const PredictionCounts counts = trained.use("", [&] {
    return predict(experiment, data, arguments.input, trained.step(), *writer,
                   [&](int64_t done, int64_t total) {
                     if (stop_signal() != 0) throw Interrupted();
                     bar.show("predict", done, total, "");
                   });
  });
  if (counts.done == 0) throw InputError("none of the inputs could be used");
  writer->commit();
  return counts;
}

PredictionCounts run_prediction(const PredictArguments& arguments) {
  const WriterFactory make_writer = writer_for(arguments.out);
  TrainedModel trained(arguments, false);
  Experiment& experiment = trained.experiment;
  if (const Model& model = experiment.model(); !model.can_predict()) {
    throw InputError(
        "the model '", model.name(), "' has no predict hook",
        model.can_sample() ? "; `graft sample --separate` writes a file for each of its samples" : "");
  }
  if (!arguments.input.empty()) {
    return write_predictions(arguments, trained, open_prediction_input(experiment, arguments.input),
                             make_writer);
  }
  if (!experiment.data.has_val())
    throw InputError("the config lacks data.val, so name what to predict with --input PATH");
  experiment.data.tolerate_unreadable();
  return write_predictions(arguments, trained, experiment.data.val(), make_writer);
}

}  // namespace

void define_predict(Command& command) {
  auto& arguments = command.make<PredictArguments>();
  command.trained(arguments);
  command.optional("--input PATH", arguments.input,
                   "A picture, clip or tensor file, a folder of them, or a data set; by default data.val");
  command.required("--out FILE", arguments.out, "The .csv, .jsonl or .safetensors file to write");
  command.action([&] {
    try {
      const auto [done, bad] = run_prediction(arguments);
      log::info("wrote ", arguments.out, ", with ", with_commas(done), done == 1 ? " row" : " rows");
      if (bad > 0) throw InputError(with_commas(bad), " of the inputs could not be used");
    } catch (const Interrupted&) {
      log::warn("stopped on a signal; ", arguments.out, " was not written");
      return 128 + stop_signal();
    }
    return 0;
  });
}

}  // namespace graft::core
