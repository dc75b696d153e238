// What is particular to schedules, transforms, metrics and reporters.
#include <cmath>
#include <future>

#include "base/log.h"
#include "check/checks.h"
#include "check/harness.h"
#include "runtime/pass.h"
#include "train/job.h"

namespace graft::core {
namespace {

/// Fails unless the scores are the same but for rounding.
void expect_close(const Values& first, const Values& second, const std::string& complaint) {
  for (const auto& [name, value] : first) {
    const double other = second.contains(name) ? second.at(name) : NAN;
    if (!(std::abs(other - value) <= (1e-3 * std::abs(value)) + 1e-6))
      throw Error(complaint, ": ", name, " is ", rounded(value), " and then ", rounded(other));
  }
}

/// The hashes of each sample of the first batch, over all ranks, as the model gets it.
Json sample_hashes(Harness& harness) {
  const PassScope pass({1, 1});
  const Map batch = split_batch(harness.experiment, harness.group, harness.batch(0), 1, 0).at(0).tensors;
  Json own = Json::array();
  for (const auto& [field, array] : to_arrays(batch)) {
    if (!to_tensor(array).isfinite().all().item<bool>()) throw Error("the field '", field, "' is not finite");
    for (int64_t row = 0; row < array.shape()[0]; ++row)
      own[static_cast<size_t>(row)].update(fingerprint_of({{field, array[row]}}));
  }
  Json all = Json::object();
  for (const Json& part : harness.group.gather(own)) {
    for (const Json& sample : part) append_member(all, str("sample ", all.size()), sample);
  }
  return all;
}

}  // namespace

std::string check_rates(const CheckTarget& target) {
  return target.isolated([&] {
    const Experiment experiment(target.loaded());
    const Timeline timeline{1000, 40};
    std::vector<std::string> notes;
    for (const auto& [network, settings] : experiment.active.optimizers) {
      std::vector<double> rates;
      for (int64_t step = 1; step <= timeline.total_steps; ++step)
        rates.push_back(settings.rate(step, timeline));
      for (const int64_t total : {1, 2, 3}) settings.rate(total, {total, 1});
      for (int64_t step = timeline.total_steps; step >= 1; --step) {
        if (settings.rate(step, timeline) != rates[static_cast<size_t>(step - 1)])
          throw Error("asked again, it gives step ", step, " another rate, so it keeps state");
      }
      notes.push_back(str(network, ": first ", rounded(rates.front()), ", highest ",
                          rounded(std::ranges::max(rates)), ", last ", rounded(rates.back())));
    }
    return Json(str("over ", timeline.total_steps, " steps, ", join(notes, "; ")));
  });
}

std::string check_batches(const CheckTarget& target) {
  const auto hashes = [&](const Ranks& ranks) {
    Harness harness(target, {"train.device=cpu", "train.micro_batch_size=0"}, ranks);
    return sample_hashes(harness);
  };
  const Json alone = target.isolated([&] { return hashes({}); });
  const Json after_others = target.isolated([&] {
    Harness harness(target, {"train.device=cpu", "train.micro_batch_size=0"});
    std::vector<std::future<Batch>> others;
    for (const int64_t number : {3, 2, 1})
      others.push_back(std::async(std::launch::async, [&, number] { return harness.batch(number); }));
    others.front().wait();  // So state shows however the threads are scheduled.
    return sample_hashes(harness);
  });
  expect_same(alone, after_others,
              "beside other threads it gives other samples, so it keeps state or has randomness of its own");
  expect_same(alone, on_two_ranks(target, hashes),
              "on two ranks it gives other samples; use named draws, and all_gather to mix samples");
  return "";
}

std::string check_scores(const CheckTarget& target) {
  const auto scores = [&](const Ranks& ranks, const char* batch_size) {
    Harness harness(target, {"train.device=cpu", "data.val.limit=7", batch_size}, ranks);
    Values values = harness.validate();
    std::erase_if(values, [&](const auto& entry) {
      return std::ranges::none_of(harness.experiment.metrics, [&](const MetricEntry& metric) {
        return metric.plugin->name() == without_version(target.name) &&
               split(entry.first, '/').at(1) == metric.name;
      });
    });
    if (values.empty()) throw Error("it reports nothing");
    for (const auto& [name, value] : values) {
      if (!std::isfinite(value)) throw Error(name, " is not finite");
    }
    expect_close(values, harness.validate(), "a second validation differs, so it keeps state");
    return Json(values);
  };
  const Values whole = target.isolated([&] { return scores({}, "eval.batch_size=7"); });
  expect_close(whole, target.isolated([&] { return scores({}, "eval.batch_size=2"); }),
               "its scores depend on the size of the batches; add up sums, and not means");
  expect_close(whole,
               on_two_ranks(target, [&](const Ranks& ranks) { return scores(ranks, "eval.batch_size=7"); }),
               "its scores depend on the number of ranks");
  return values_text(whole);
}

std::string check_reports(const CheckTarget& target) {
  const RunFolder run{target.scratch / "reported"};
  for (const int64_t steps : {check_steps / 2, check_steps}) {
    target.isolated([&] {
      std::vector<std::string> complaints;
      const log::Subscription listening([&](log::Level /*level*/, const std::string& line) {
        if (line.starts_with("warning: the reporter ")) complaints.push_back(line.substr(line.find(' ') + 1));
      });
      const std::vector<std::string> overrides{
          str("train.steps=", steps), "log.every=1", "eval.every=2", "sample.every=2",
          str("log.reporter_timeout=", target.arguments->timeout / 2, 's')};
      run_training({{target.write_config(), overrides, target.plugin_path}, run.path, "auto"});
      if (!complaints.empty()) throw Error(complaints.front());
      return Json();
    });
  }
  return "a run and its resume";
}

}  // namespace graft::core
