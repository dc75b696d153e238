#include "runtime/profiler.h"

#include <ATen/Parallel.h>
#include <ATen/record_function.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <nlohmann/json.hpp>

#include <format>
#include <mutex>

#include "base/json.h"
#include "base/log.h"
#include "base/system.h"
#include "runtime/modes.h"

namespace graft::core {

class Profiler::Recording {
 public:
  static inline Recording* current = nullptr;

  Recording()
      : callback_(at::addGlobalCallback(at::RecordFunctionCallback(begin_operator, end_operator)
                                            .needsInputs(true)
                                            .scopes({at::RecordScope::FUNCTION}))) {
    current = this;
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() {
    at::removeCallback(callback_);
    current = nullptr;
  }

  void begin_part(int64_t step, std::string name) {
    const std::scoped_lock lock(mutex_);
    if (step != step_) ++steps_;
    // The first step also allocates and warms caches, so it counts only if it is the only one.
    if (step != step_ && steps_ == 2) totals_ = {};
    step_ = step;
    part_ = std::move(name);
    part_start_ = now();
    stepping_thread() = true;
  }

  void end_part() {
    const std::scoped_lock lock(mutex_);
    add(totals_.parts, part_, part_start_, now() - part_start_, "");
    part_.clear();
    stepping_thread() = false;
  }

  Json summary() const {
    const auto steps = static_cast<double>(std::max<int64_t>(steps_ - 1, 1));
    const auto rows = [&](const Tallies& tallies) {
      std::vector<std::pair<std::string, Tally>> sorted(tallies.begin(), tallies.end());
      std::ranges::stable_sort(sorted, std::greater(), [](const auto& row) { return row.second.seconds; });
      Json list = Json::array();
      for (const auto& [name, tally] : sorted)
        list.push_back({{"name", name}, {"calls", tally.calls / steps}, {"ms", 1e3 * tally.seconds / steps}});
      return list;
    };
    return {{"steps", static_cast<int64_t>(steps)},
            {"phases", rows(totals_.parts)},
            {"operators", rows(totals_.operators)}};
  }

  /// In Chrome's trace event format.
  Json trace() const {
    Json events = Json::array();
    for (const Event& event : events_) {
      events.push_back({{"name", event.name},
                        {"ph", "X"},
                        {"ts", 1e6 * event.start},
                        {"dur", 1e6 * event.seconds},
                        {"pid", 0},
                        {"tid", 0},
                        {"args", {{"inputs", event.inputs}}}});
    }
    return {{"traceEvents", events}};
  }

 private:
  struct Tally {
    double calls = 0;
    double seconds = 0;
  };
  using Tallies = std::map<std::string, Tally>;

  struct Event {
    std::string name;
    double start;
    double seconds;
    std::string inputs;
  };

  /// An operator that has begun. The time of those that it calls is not its own.
  struct Running : at::ObserverContext {
    Running* caller = nullptr;
    std::string inputs;
    double start = 0;
    double in_callees = 0;
  };

  static constexpr int64_t traced_steps = 4;

  static Running*& innermost() {
    thread_local Running* running = nullptr;
    return running;
  }
  static bool& stepping_thread() {
    thread_local bool stepping = false;
    return stepping;
  }

  static std::unique_ptr<at::ObserverContext> begin_operator(const at::RecordFunction& call) {
    // A GPU's backward passes run on a thread of autograd's.
    if (at::in_parallel_region() || (run_device().is_cpu() && !stepping_thread())) return nullptr;
    const std::scoped_lock lock(current->mutex_);
    if (current->part_.empty()) return nullptr;
    auto running = std::make_unique<Running>();
    for (const c10::IValue& input : call.inputs()) {
      if (current->steps_ <= traced_steps && input.isTensor() && input.toTensor().defined())
        running->inputs += (running->inputs.empty() ? "" : ", ") + core::summary(input.toTensor());
    }
    running->caller = std::exchange(innermost(), running.get());
    running->start = current->now();
    return running;
  }

  /// Autograd's work around a node counts as the node's. That of a C++ function goes by its class.
  static std::string row_for(std::string name) {
    if (name.starts_with("autograd::")) name.erase(0, name.find(' ') + 1);
    if (!name.starts_with("torch::autograd::CppNode<")) return name;
    name.pop_back();
    return name.substr(name.rfind(':') + 1) + "Backward";
  }

  static void end_operator(const at::RecordFunction& call, at::ObserverContext* context) {
    if (context == nullptr) return;
    const auto& running = *static_cast<Running*>(context);
    const double seconds = current->now() - running.start;
    innermost() = running.caller;
    if (running.caller != nullptr) running.caller->in_callees += seconds;
    const std::string name = row_for(call.name());
    const std::scoped_lock lock(current->mutex_);
    current->add(current->totals_.operators, name, running.start, seconds, running.inputs).seconds -=
        running.in_callees;
  }

  /// It waits for a GPU, so that work counts where it was launched.
  double now() const {
    if (const at::Device device = run_device(); !device.is_cpu()) {
      const c10::impl::VirtualGuardImpl backend(device.type());
      backend.synchronizeStream(backend.getStream(device));
    }
    return clock_.seconds();
  }

  Tally& add(Tallies& tallies, const std::string& name, double start, double seconds,
             const std::string& inputs) {
    if (steps_ <= traced_steps) events_.push_back({name, start, seconds, inputs});
    Tally& tally = tallies[name];
    tally.calls += 1;
    tally.seconds += seconds;
    return tally;
  }

  at::CallbackHandle callback_;
  Stopwatch clock_;
  std::mutex mutex_;
  int64_t step_ = 0;
  int64_t steps_ = 0;
  std::string part_;
  double part_start_ = 0;
  struct {
    Tallies parts;
    Tallies operators;
  } totals_;
  std::vector<Event> events_;
};

Profiler::Profiler() : recording_(std::make_unique<Recording>()) {}
Profiler::~Profiler() = default;

bool Profiler::is_on() { return Recording::current != nullptr; }

void Profiler::report(const fs::path& folder) const {
  const Json summary = recording_->summary();
  double whole = 0;
  for (const Json& row : summary["phases"]) whole += row["ms"].get<double>();
  log::info(
      std::format("profile  {:.2f} ms a step; steps timed: {}", whole, summary["steps"].get<int64_t>()));
  for (const char* table : {"phases", "operators"}) {
    log::info(std::format("  {:<58}{:>9}{:>11}{:>8}", table, "calls", "ms", "share"));
    for (size_t i = 0; i < std::min<size_t>(summary[table].size(), 20); ++i) {
      const Json& row = summary[table][i];
      const auto ms = row["ms"].get<double>();
      log::info(std::format("    {:<56}{:>9.0f}{:>11.2f}{:>7.1f}%", row["name"].get<std::string>(),
                            row["calls"].get<double>(), ms, 100 * ms / whole));
    }
  }
  write_file(folder / "profile.json", to_text(summary, true) + '\n');
  write_file(folder / "trace.json", to_text(recording_->trace()) + '\n');
  log::info("wrote ", folder / "profile.json", " and ", folder / "trace.json");
}

ProfiledPart::ProfiledPart(int64_t step, const std::string& phase, const char* part) {
  if (Profiler::Recording* recording = Profiler::Recording::current)
    recording->begin_part(step, str(phase, ": ", part));
}

ProfiledPart::~ProfiledPart() {
  if (Profiler::Recording* recording = Profiler::Recording::current) recording->end_part();
}

}  // namespace graft::core
