#include "command.h"
#include "common/progress_bar.h"
#include "eval/inference.h"
#include "eval/trained_model.h"
#include "output_guard.h"
#include "report/artefacts.h"

namespace graft::core {
namespace {

/// The validation metrics, after "step".
Json evaluate(const InferenceArguments& arguments, const std::optional<Destination>& out) {
  TrainedModel trained(arguments, true);
  std::vector<std::string> terms;
  terms.reserve(trained.experiment.terms().size());
  for (const Term& term : trained.experiment.terms()) terms.push_back("losses." + term.name);
  ProgressBar bar;
  const auto write = [&](const Artefact& artefact, const std::string& part) {
    if (!out) return;
    for (const ArtefactFile& file :
         write_artefact(artefact, {out->folder, part.empty() ? "" : '-' + part, out->before_write}))
      log::info("wrote ", file.path);
  };
  const SampleSinks sinks{write, [&](int64_t done, int64_t total) { bar.show("validate", done, total, ""); }};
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
  auto& out = command.make<fs::path>();
  command.trained(arguments);
  command.optional("--out DIR", out, "A folder for the validation's pictures and tables");
  command.flag("--json", json, "Print one JSON object");
  command.action([&] {
    console::reserve_stdout();
    std::optional<Destination> destination;
    if (!out.empty())
      destination = {.folder = out, .before_write = guard_output_folder(out, arguments, {arguments.weights})};
    const Json metrics = evaluate(arguments, destination);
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
