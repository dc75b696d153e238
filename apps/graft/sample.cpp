#include <charconv>

#include "command.h"
#include "common/progress_bar.h"
#include "eval/inference.h"
#include "eval/trained_model.h"
#include "output_guard.h"
#include "report/artefacts.h"

namespace graft::core {
namespace {

/// Refuses a folder with the sorted `files` if some of an earlier result would stay among the new ones.
void refuse_leftover_samples(const std::vector<fs::path>& files, const std::string& label, int64_t count) {
  const std::string start = label + '-';
  const auto name_of = [](const fs::path& file) { return file.filename().string(); };
  for (auto file = std::ranges::lower_bound(files, start, {}, name_of);
       file != files.end() && name_of(*file).starts_with(start); ++file) {
    const std::string rest = name_of(*file).substr(start.size());
    int64_t number = 0;
    const char* const end = std::from_chars(rest.data(), rest.data() + rest.size(), number).ptr;
    if (end - rest.data() < 6 || number < count) continue;
    throw InputError(*file, " is of an earlier result with more samples, and would stay among these ",
                     with_commas(count), "; delete that result or name another folder with --out");
  }
}

void write_samples(const InferenceArguments& arguments, const Destination& destination, bool separately) {
  TrainedModel trained(arguments, false);
  if (!trained.experiment.model().can_sample())
    throw InputError("the model '", trained.experiment.model().name(), "' has no sample hook");
  ProgressBar bar;
  int64_t separate_files = 0;
  const auto write = [&](const Artefact& artefact, const std::string& part) {
    if (!part.empty()) {
      separate_files += std::ssize(write_artefact(
          artefact, {destination.folder, '-' + part, destination.before_write, /*durable=*/false}));
      return;
    }
    const std::vector<ArtefactFile> files = write_artefact(artefact, destination);
    if (artefact.kind == Artefact::Kind::text)
      log::info(artefact.text.substr(0, artefact.text.find_last_not_of('\n') + 1));
    for (const ArtefactFile& file : files) log::info("wrote ", file.path);
  };
  const std::vector<fs::path> earlier =
      separately ? list_folder(destination.folder) : std::vector<fs::path>();
  const SampleSinks sinks{
      .artefact = write,
      .progress = [&](int64_t done, int64_t total) { bar.show("sample", done, total, ""); },
      .before_parts = [&](const std::string& label,
                          int64_t count) { refuse_leftover_samples(earlier, label, count); }};
  const std::vector<std::string> problems =
      trained.use("", [&] { return sample(trained.experiment, trained.step(), sinks, separately); });
  if (separate_files > 0) log::info("wrote ", with_commas(separate_files), " files to ", destination.folder);
  if (problems.size() == 1) throw InputError(problems.front());
  for (const std::string& problem : problems) log::warn(problem);
  if (!problems.empty()) throw InputError(problems.size(), " of the input files could not be used");
}

}  // namespace

void define_sample(Command& command) {
  auto& arguments = command.make<InferenceArguments>();
  auto& input = command.make<fs::path>();
  auto& out = command.make<fs::path>();
  auto& separately = command.make<bool>();
  command.trained(arguments);
  command.optional("--input PATH", input, "A picture, clip or tensor file to work on, or a folder of them");
  command.required("--out DIR", out, "The folder to write to");
  command.flag("--separate", separately, "Write a file for each of the sample.count samples, and no grid");
  command.action([&] {
    if (!input.empty()) arguments.overrides.push_back(str("sample.input=", normal_path(input)));
    write_samples(arguments,
                  {.folder = out, .before_write = guard_output_folder(out, arguments, {arguments.weights})},
                  separately);
    return 0;
  });
}

}  // namespace graft::core
