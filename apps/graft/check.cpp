#include "check/check.h"

#include <array>
#include <iomanip>

#include "command.h"
#include "runtime/signals.h"

namespace graft::core {
namespace {

constexpr std::array result_names{"passed", "failed", "skipped"};

int run_checks(const CheckArguments& arguments, bool as_json) {
  Json outcomes = Json::array();
  std::map<CheckResult::Result, int> counts;
  std::string current_target;
  check_plugin(arguments, [&](const CheckResult& outcome) {
    const char* result = result_names.at(static_cast<size_t>(outcome.result));
    ++counts[outcome.result];
    outcomes.push_back(
        {{"subject", outcome.target}, {"check", outcome.check}, {"result", result}, {"note", outcome.note}});
    if (as_json) return;
    if (std::exchange(current_target, outcome.target) != outcome.target) print(line(current_target));
    print(str("  ", std::left, std::setw(9),
              outcome.result == CheckResult::Result::failed ? "FAILED" : result,
              std::setw(outcome.note.empty() ? 0 : 20), outcome.check, outcome.note, '\n'));
  });
  std::vector<std::string> totals;
  totals.reserve(counts.size());
  for (const auto& [result, count] : counts)
    totals.push_back(str(count, ' ', result_names.at(static_cast<size_t>(result))));
  if (totals.empty())
    throw InputError("none of the checks ", arguments.only, " applies to ", arguments.plugin);
  print((as_json ? to_text(outcomes) : join(totals)) + '\n');
  if (counts.contains(CheckResult::Result::failed)) return 1;
  return counts.contains(CheckResult::Result::skipped) ? 2 : 0;
}

}  // namespace

void define_check(Command& command) {
  auto& arguments = command.make<CheckArguments>();
  auto& json = command.make<bool>();
  command.required("PLUGIN", arguments.plugin,
                   "A plugin's file, or the name of a library or of one of its components");
  command.optional(
      "CONFIG", arguments.from,
      "A config that uses it; by default generated data, and unless it is a model a stand-in for one");
  command.overrides(arguments);
  command.optional("--only A,B", arguments.only, "Run only these checks");
  command.count("--timeout SECONDS", arguments.timeout, "When a check counts as hung; by default 120");
  command.flag("--json", json, "Print a JSON list");
  command.action([&] {
    console::reserve_stdout();
    if (arguments.from.string().find('=') != std::string::npos && !fs::exists(arguments.from))
      arguments.overrides.insert(arguments.overrides.begin(), std::exchange(arguments.from, {}));
    try {
      return run_checks(arguments, json);
    } catch (const Interrupted&) {
      return 128 + stop_signal();
    }
  });
}

}  // namespace graft::core
