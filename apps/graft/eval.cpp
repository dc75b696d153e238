#include "command.h"
#include "common/progress_bar.h"
#include "eval/inference.h"
#include "trained_model.h"

namespace graft::core {
namespace {

/// The validation metrics, after "step".
Json evaluate(const InferenceArguments& arguments) {
  TrainedModel trained(arguments, true);
  std::vector<std::string> terms;
  terms.reserve(trained.experiment.terms().size());
  for (const Term& term : trained.experiment.terms()) terms.push_back("losses." + term.name);
  ProgressBar bar;
  const SampleSinks sinks{
      .progress = [&](int64_t done, int64_t total) { bar.show("validate", done, total, ""); }};
  Json result = {{"step", trained.step()}};
  result.update(
      trained.use(str(", or give the terms that need it (among ", join(terms), ") the weight 0"),
                  [&] { return validate(trained.experiment, Group(), trained.step(), sinks).metrics; }));
  return result;
}

}  // namespace

void define_eval(Command& command) {
  auto& arguments = command.make<InferenceArguments>();
  auto& json = command.make<bool>();
  command.trained(arguments);
  command.flag("--json", json, "Print one JSON object");
  command.action([&] {
    console::reserve_stdout();
    const Json metrics = evaluate(arguments);
    if (json) {
      print(to_text(metrics) + '\n');
    } else {
      for (const auto& [name, value] : metrics.items())
        print(line(name, ' ', value.is_number_float() ? rounded(value, 6) : str(value)));
    }
    return 0;
  });
}

}  // namespace graft::core
