#include "command.h"
#include "output_guard.h"
#include "report/page.h"
#include "runs.h"
#include "status.h"

namespace graft::core {
namespace {

void guard_report(const fs::path& out, const RunFolder& run) {
  if (ending_of(out.string()) != "html" && ending_of(out.string()) != "htm")
    throw InputError("--out ", out, " must end in .html");
  if (!fs::exists(out)) {
    guard_output(out, OutputKind::folder, {.from = run.path});
  } else if (!is_report_page(out)) {
    throw InputError("--out would replace ", out, ", which is not an earlier report; name another place");
  }
}

/// A folder such as a sweep's stands for the runs below it.
std::vector<RunFolder> runs_to_report(const fs::path& folder) {
  const RunFolder itself{folder};
  if (itself.holds_run()) return {itself};
  std::vector<RunFolder> runs = fs::is_directory(folder) ? find_runs(folder) : std::vector<RunFolder>();
  if (runs.empty()) throw InputError(folder, " is not a run folder, and has no runs below it");
  return runs;
}

}  // namespace

void define_report(Command& command) {
  auto& folders = command.make<std::vector<std::string>>();
  auto& out = command.make<fs::path>();
  command.words("RUN", folders, "One run folder, several to compare, or a folder of them");
  command.required("--out FILE", out, "The .html file to write");
  command.action([&] {
    std::vector<ReportedRun> runs;
    std::set<fs::path> seen;
    for (const std::string& folder : folders) {
      for (const RunFolder& run : runs_to_report(folder)) {
        if (seen.insert(fs::canonical(run.path)).second) runs.push_back({run, read_status(run)});
      }
    }
    guard_report(out, runs.front().folder);
    const std::string page = report_page(runs);
    make_folder(normal_path(out).parent_path());
    write_file(out, page);
    log::info("wrote ", out, " (", rounded(static_cast<double>(page.size()) / 1e6, 3), " MB)");
    return 0;
  });
}

}  // namespace graft::core
