#include "check/check.h"

#include <array>
#include <iomanip>

#include "base/log.h"
#include "command.h"
#include "runtime/signals.h"

namespace graft::core {
namespace {

constexpr std::array result_names{"passed", "failed", "skipped"};

int print_findings(const CheckRequest& request, bool as_json) {
  Json findings = Json::array();
  std::map<CheckResult::Result, int> counts;
  std::string subject;
  check_plugin(request, [&](const CheckResult& finding) {
    const char* result = result_names.at(static_cast<size_t>(finding.result));
    ++counts[finding.result];
    findings.push_back(
        {{"subject", finding.target}, {"check", finding.check}, {"result", result}, {"note", finding.note}});
    if (as_json) return;
    if (std::exchange(subject, finding.target) != finding.target) print(line(subject));
    print(str("  ", std::left, std::setw(9),
              finding.result == CheckResult::Result::failed ? "FAILED" : result,
              std::setw(finding.note.empty() ? 0 : 20), finding.check, finding.note, '\n'));
  });
  std::vector<std::string> totals;
  totals.reserve(counts.size());
  for (const auto& [result, count] : counts)
    totals.push_back(str(count, ' ', result_names.at(static_cast<size_t>(result))));
  if (totals.empty()) throw InputError("none of the checks ", request.only, " applies to ", request.plugin);
  print((as_json ? to_text(findings) : join(totals)) + '\n');
  if (counts.contains(CheckResult::Result::failed)) return 1;
  return counts.contains(CheckResult::Result::skipped) ? 2 : 0;
}

}  // namespace

void define_check(Command& command) {
  auto& request = command.make<CheckRequest>();
  auto& json = command.make<bool>();
  command.required("PLUGIN", request.plugin,
                   "A plugin's file, or the name of a library, model, loss or source");
  command.optional("CONFIG", request.from,
                   "A config that uses it; by default generated data, and for a loss a stand-in model");
  command.overrides(request);
  command.optional("--only A,B", request.only, "Run only these checks");
  command.count("--timeout SECONDS", request.timeout, "When a check counts as hung; by default 120");
  command.flag("--json", json, "Print a JSON list");
  command.action([&] {
    console::reserve_stdout();
    if (request.from.string().find('=') != std::string::npos && !fs::exists(request.from))
      request.overrides.insert(request.overrides.begin(), std::exchange(request.from, {}));
    try {
      return print_findings(request, json);
    } catch (const Interrupted&) {
      return 128 + stop_signal();
    }
  });
}

}  // namespace graft::core
