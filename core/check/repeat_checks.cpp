// That the weights do not depend on the process: on when it runs, where it began, or its rank.
#include "check/checks.h"
#include "check/harness.h"
#include "train/job.h"

namespace graft::core {

std::string check_repeatable(const CheckTarget& target) {
  const auto trained = [&](bool with_pauses) {
    return target.isolated([&] {
      Harness harness(target);
      harness.train();
      if (with_pauses) {
        harness.validate();
        harness.sample();
      }
      harness.train(check_steps - 1);
      return harness.fingerprint();
    });
  };
  const Json first = trained(false);
  if (first == trained(true)) return "";
  expect_same(first, trained(false),
              "two runs with one seed differ, so some randomness does not come from the host");
  throw Error("validation or sampling changes what is learnt, so a hook keeps state outside its buffers");
}

std::string check_resume(const CheckTarget& target) {
  const RunFolder whole{target.scratch / "whole"};
  const auto trained = [&](const RunFolder& run, const std::string& resume) {
    return target.isolated([&] {
      run_training({{.from = target.write_config(), .plugin_path = target.plugin_path}, run.path, resume});
      return fingerprint_of(open_checkpoint(run.path).read(model_file));
    });
  };
  const Json unbroken = trained(whole, "");
  expect_same(
      unbroken,
      trained({target.scratch / "resumed"}, whole.checkpoints().path_of(whole.checkpoints().steps().front())),
      "a resumed run ends elsewhere than an unbroken one, so some state is not in a parameter or buffer");
  return "";
}

std::string check_recompute(const CheckTarget& target) {
  const auto trained = [&](const char* setting) {
    return target.isolated([&] {
      Harness harness(target, {setting});
      harness.train(2);
      return Json{{"has_regions", harness.has_regions()}, {"weights", harness.fingerprint()}};
    });
  };
  const Json recomputed = trained("train.recompute=true");
  if (recomputed["has_regions"] == false) return "it marks no regions";
  expect_same(trained("train.recompute=false")["weights"], recomputed["weights"],
              "train.recompute changes what is learnt, so a region depends on more than its inputs, "
              "parameters and buffers");
  return "";
}

namespace {

/// Each rank's fingerprint.
Json trained_on_two_ranks(const CheckTarget& target, const std::string& setting) {
  return on_two_ranks(target, [&](const Ranks& ranks) {
    Harness harness(target, {"train.device=cpu", setting}, ranks);
    harness.train(check_steps);
    harness.validate();
    return Json(harness.group.gather(harness.fingerprint()));
  });
}

}  // namespace

std::string check_ranks(const CheckTarget& target) {
  const Json both = trained_on_two_ranks(target, "distributed.shard_optimizer=false");
  expect_same(both[0], both[1], "the ranks end with different weights");
  return "";
}

std::string check_shards(const CheckTarget& target) {
  expect_same(
      trained_on_two_ranks(target, "distributed.shard_optimizer=false")[0],
      trained_on_two_ranks(target, "distributed.shard_optimizer=true")[0],
      "distributed.shard_optimizer changes what is learnt, so a parameter's update depends on the others");
  return "";
}

}  // namespace graft::core
