// The GPU's side of skips, draws, pictures, layouts, determinism and memory, on the simulated device.
#include <csignal>

#include "gpu/simulated.h"

namespace graft::core {
namespace {

class Device : public Simulated<Workspace> {
 protected:
  /// Returns the run on the device.
  Outcome expect_as_on_the_cpu(const std::string& config, const Words& overrides) const {
    for (const char* name : {"cpu", "gpu"}) fs::remove_all(here / name);
    const Words common = overrides + Words{"train.kernels=none", "sample.every=0"};
    const Outcome on_cpu = train(config, "cpu", common);
    Outcome on_gpu = train_on_gpu(config, "gpu", common);
    EXPECT_EQ(on_gpu.status, on_cpu.status) << on_gpu.err;
    EXPECT_EQ(on_gpu.err, on_cpu.err);
    expect_same_results("gpu", "cpu");
    return on_gpu;
  }

  static Words with_driver() { return {str("LD_LIBRARY_PATH=", build_dir() / "tests/gpu")}; }
};

TEST_F(Device, HoldsBackASkippedUpdateByItself) {
  for (const char* fault : {"loss", "gradient", "buffer"}) {
    const Outcome outcome =
        expect_as_on_the_cpu("classifier", {str("model.fault=", fault), "model.faulty_steps=[2, 3, 6]",
                                            "model.drift=0.05", "train.steps=8", "log.every=8",
                                            str("optim.model={use: ", fault[0] == 'l' ? "sgd" : "adam",
                                                ", ema: {decay: 0.9, warmup: tensorflow}}")});
    EXPECT_THAT(outcome.err, HasSubstr("step 6: skipped an update"));
    EXPECT_THAT(series("gpu", "skipped/step"), ElementsAre(3));
  }
}

TEST_F(Device, AStreakOfSkipsEndsTheRunAtTheSameStep) {
  const Outcome outcome =
      expect_as_on_the_cpu("classifier", {"model.faulty_steps=[5, 6, 7, 8]", "train.max_skips=4",
                                          "train.steps=30", "log.every=30", "optim.model.ema.decay=0.9"});
  EXPECT_TRUE(fails(outcome, 1, "4 updates in a row were skipped, up to step 8"));
  EXPECT_THAT(folder("gpu").checkpoints().steps(), ElementsAre(8));
}

TEST_F(Device, AGradientPenaltyGivesTheBytesOfTheCpu) {
  EXPECT_TRUE(succeeds(
      expect_as_on_the_cpu(set_up_example("wgan_gp"), {"train.steps=10", "optim.generator.ema.decay=0.9"})));
}

TEST_F(Device, LargeDrawsAreMadeThereAndPicturesCrossAsBytes) {
  const Words large{"data.train.size=32", "data.val.size=32", "train.batch_size=16",
                    "optim.model.ema.decay=0.9"};
  EXPECT_TRUE(succeeds(expect_as_on_the_cpu("classifier", large + silent_steps(2))));
  const int64_t before = counts().at("total").upload_bytes;
  ASSERT_TRUE(succeeds(train_on_gpu("classifier", "longer", large + silent_steps(3))));
  constexpr int64_t pixels = int64_t{16} * 3 * 32 * 32;
  EXPECT_LT(counts().at("total").upload_bytes - before, pixels + 4096);
}

TEST_F(Device, ConvolutionsRunInChannelsLastUnderMixedPrecision) {
  const auto converted = [&](const std::string& config, const Words& more) {
    fs::remove_all(here / "run");
    EXPECT_TRUE(succeeds(train_on_gpu(config, "run", silent_steps(2) + more)));
    return counts()["aten::convolution(channels_last)"].launches;
  };
  EXPECT_GT(converted(smoke_config(), {"train.precision=bf16"}), 10);
  EXPECT_EQ(converted(smoke_config(), {"train.precision=bf16", "train.channels_last=false"}), 0);
  EXPECT_EQ(converted(smoke_config(), {}), 0);
}

TEST_F(Device, AModelThatChannelsLastWouldChangeKeepsItsLayout) {
  const std::string config =
      here.write("config.yaml", "model: {plugin: broken_model}\ndata: {train: {source: synthetic, size: 4}}");
  for (const auto& [fault, cause] : std::map<std::string, std::string>{
           {"view", "aten::view"}, {"strides", "aten::as_strided"}, {"write_through", "aten::zero_"}}) {
    const Words overrides = silent_steps(2) + Words{"train.precision=bf16", "model.fault=" + fault};
    ASSERT_TRUE(succeeds(train_on_gpu(config, fault, overrides)));
    ASSERT_TRUE(
        succeeds(train_on_gpu(config, fault + "-plain", overrides + Words{"train.channels_last=false"})));
    EXPECT_THAT(read_file(folder(fault).log(0)),
                HasSubstr("channels-last fails: [broken_model] forward: " + cause));
    EXPECT_EQ(newest_hash(fault), newest_hash(fault + "-plain"));
  }
}

TEST_F(Device, ResizingPoolingAndPaddingHaveABackwardPassThatRepeats) {
  const std::string config =
      here.write("config.yaml",
                 "model: {plugin: broken_model, fault: resample}\noptim: {model: {use: sgd}}\n"
                 "data: {train: {source: synthetic, size: [9, 14]}}");
  ASSERT_TRUE(succeeds(train(config, "cpu", silent_steps(2) + Words{"train.kernels=none"})));
  ASSERT_TRUE(succeeds(train_on_gpu(config, "gpu", silent_steps(2))));
  EXPECT_LT(largest_error(read_safetensors(newest("gpu", optimizer_file)),
                          read_safetensors(newest("cpu", optimizer_file))),
            1e-5);
  EXPECT_TRUE(
      fails(train_on_gpu(config, "other", silent_steps(2) + Words{"model.fault=pool3d"}), 1,
            "avg_pool3d_backward has no algorithm that repeats on a GPU; set train.deterministic=false"));
  EXPECT_TRUE(succeeds(
      train_on_gpu(smoke_config("vqgan"), "titok",
                   silent_steps(5) + Words{"model.discriminator={use: titok, dim: 32, num_layers: 1}"})));
}

TEST_F(Device, MemoryAndUseAreReportedAndALackOfMemoryNamesAMicroBatch) {
  const Words run_with = silent_steps(2) + Words{"train.batch_size=64"};
  ASSERT_TRUE(succeeds(train_on_gpu(smoke_config(), "run", run_with, with_driver())));
  EXPECT_THAT(series("run", "perf/gpu_utilization"), ElementsAre(0.87));
  const double megabytes = series("run", "perf/gpu_memory_mb").at(0);
  EXPECT_THAT(graft({"status", "run"}).out,
              HasSubstr(str(' ', std::llround(megabytes), " MiB at most, 87% busy")));

  const Words less{str("SIMULATED_CUDA_MEMORY=", std::llround(0.9 * megabytes * (1 << 20)))};
  EXPECT_TRUE(
      fails(train_on_gpu(smoke_config(), "full", run_with, less), 1, "; try train.micro_batch_size=32"));
  EXPECT_TRUE(
      succeeds(train_on_gpu(smoke_config(), "split", run_with + Words{"train.micro_batch_size=32"}, less)));
}

TEST_F(Device, ABuildWithoutCudaStopsOnAMachineWithAGpu) {
  EXPECT_TRUE(
      fails(run(train_command(smoke_config(), "run"), with_driver()), 2,
            "this machine has a GPU, but this graft was built without CUDA; build it with GRAFT_CUDA=1"));
  EXPECT_FALSE(fs::exists(here / "run"));
  EXPECT_TRUE(succeeds(
      run(train_command(smoke_config(), "run", silent_steps(1) + Words{"train.device=cpu"}), with_driver())));
}

TEST_F(Device, RanksThatCannotSeeEachOthersGpusAreRefused) {
  EXPECT_TRUE(fails(train_on_gpu(smoke_config(), "run", {"--nproc", "3"}, {"SLURM_GPUS_PER_TASK=2"}), 2,
                    "use --gpus-per-node=3 instead"));
  EXPECT_TRUE(succeeds(train_on_gpu(smoke_config(), "run", silent_steps(1), {"SLURM_GPUS_PER_TASK=2"})));
}

TEST_F(Device, ATimeOutInNcclsWatchdogEndsTheRunWithStatus1) {
  EXPECT_TRUE(fails(train_on_gpu("classifier", "run", {"train.steps=1e9"}, {"SIMULATED_CUDA_WATCHDOG=1"}), 1,
                    "Watchdog caught collective operation timeout"));
}

TEST_F(Device, OtherCommandsRunThereToo) {
  ASSERT_TRUE(succeeds(train_on_gpu(
      smoke_config(), "run", {"train.steps=4", "checkpoint.every=2", "train.device=cuda:1", "--profile"})));
  const double logged = series("run", "val/loss").back();
  EXPECT_NEAR(Json::parse(graft_on_gpu({"eval", "run", "--json"}).out).at("val/loss"), logged, 1e-5 * logged);
  EXPECT_TRUE(succeeds(graft_on_gpu({"sample", "run", "--out", "out"})));
  EXPECT_TRUE(succeeds(graft_on_gpu(
      {"average", "run", "--last", "2", "--out", "average.safetensors", "average.norm_batches=2"})));
  EXPECT_TRUE(succeeds(graft_on_gpu({"check", "dcgan", "--only", "forward,resume,capture"})));
}

TEST_F(Device, TakesALiveSwap) {
  Process job(here.path(),
              train_command("classifier", "run", {"train.device=cuda", "train.steps=1e9", "train.graph=on"}),
              variables());
  ASSERT_TRUE(job.prints("step 20/"));
  EXPECT_TRUE(succeeds(graft({"set", "run", "losses.class.use=focal"})));
  EXPECT_TRUE(eventually([&] {
    const std::string log = read_file(folder("run").log(0));
    return log.find(": captured ", log.find("from step")) != std::string::npos;
  }));
  job.signal(SIGTERM);
  EXPECT_THAT(job.wait().out, HasSubstr("stopped by signal 15"));
}

}  // namespace
}  // namespace graft::core
