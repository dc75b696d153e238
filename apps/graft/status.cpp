#include "report/status.h"

#include "command.h"

namespace graft::core {
namespace {

std::string status_text(const Json& status) {
  const auto has = [&](const char* key) { return status.contains(key) && !status[key].is_null(); };
  const auto text = [&](const char* key) {
    return has(key) ? printable(status[key].get<std::string>()) : "none";
  };
  std::string lines = str("state       ", text("state"), has("reason") ? ": " + text("reason") : "", '\n');
  if (status["state"] == "dead")
    lines.insert(lines.size() - 1, ": the trainer ended without saying so; --resume auto goes on");
  lines +=
      str("step        ", status["step"], has("total_steps") ? str(" of ", status["total_steps"]) : "", '\n');
  if (has("steps_per_second"))
    lines += str("rate        ", rounded(status["steps_per_second"], 3), " steps/s\n");
  if (has("eta_seconds")) lines += str("eta         ", duration_text(status["eta_seconds"]), '\n');
  if (has("heartbeat")) {
    lines += str("heartbeat   ", duration_text(status["heartbeat_age_seconds"]), " ago, from process ",
                 status["pid"], " on ", text("host"), '\n');
  }
  lines += str("checkpoint  ", text("last_checkpoint"), '\n');
  if (has("metrics") && !status["metrics"].empty()) {
    Values values;
    for (const auto& [name, value] : status["metrics"].items())
      values[name] = value.is_null() ? NAN : value.get<double>();
    lines += str("latest      ", printable(values_text(values)), '\n');
  }
  return lines;
}

}  // namespace

void define_status(Command& command) {
  auto& run = command.make<RunFolder>();
  auto& json = command.make<bool>();
  command.required("RUN", run.path, "A run folder");
  command.flag("--json", json, "Print one JSON object");
  command.action([&] {
    const Json status = read_status(run);
    print(json ? to_text(status) + '\n' : status_text(status));
    return 0;
  });
}

}  // namespace graft::core
