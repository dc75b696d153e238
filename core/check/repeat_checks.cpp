// That the weights do not depend on the process: on when it runs, where it began, or its rank.
#include <unistd.h>

#include "check/checks.h"
#include "check/harness.h"
#include "check/subprocess.h"
#include "distributed/network.h"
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
      const fs::path config = target.scratch / "resume.yaml";
      write_file(config, to_yaml(Experiment(target.loaded()).saved_config()), /*durable=*/false);
      run_training({{.from = config, .plugin_path = target.plugin_path}, run.path, resume});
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

std::string check_ranks(const CheckTarget& target) {
  const File store = listen_on_loopback(0);
  const auto as_rank = [&](int rank) {
    return [&, rank] {
      const Ranks ranks{.rank = rank,
                        .size = 2,
                        .local_rank = rank,
                        .local_size = 2,
                        .address = "127.0.0.1",
                        .port = port_of(store),
                        .store_socket = rank == 0 ? dup(store.descriptor()) : -1};
      Harness harness(target, {"train.device=cpu"}, ranks);
      harness.train(check_steps);
      harness.validate();
      return Json(harness.group.gather(harness.fingerprint()));
    };
  };
  Subprocess first(as_rank(0));
  Subprocess second(as_rank(1));
  const auto timeout = static_cast<double>(target.arguments->timeout);
  Json both;
  try {
    both = first.result(timeout);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("lost the other ranks") != std::string::npos)
      second.result(timeout);  // Throws rank 1's error, which is the cause.
    throw;
  }
  second.result(timeout);
  expect_same(both[0], both[1], "the ranks end with different weights");
  return "";
}

}  // namespace graft::core
