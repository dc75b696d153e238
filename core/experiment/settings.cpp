#include "experiment/settings.h"

namespace graft::core {

using Type = Option::Type;

namespace {

std::optional<bool> optional_flag(const Section& section, const char* name, const char* help) {
  const Json flag = section.read({.name = name, .type = Type::flag, .help = help});
  return flag.is_null() ? std::nullopt : std::optional(flag.get<bool>());
}

/// Each of the two takes the other's metric if it has none, and then its direction too.
void share_metric(EarlyStopSettings& early_stop, CheckpointSettings& checkpoint, const Section& section) {
  if (early_stop.metric.empty()) early_stop.metric = checkpoint.metric();
  if (checkpoint.best.empty()) checkpoint.best = early_stop.metric;
  if (checkpoint.best != early_stop.metric) return;
  if (early_stop.mode == "auto") early_stop.mode = checkpoint.best_mode;
  if (checkpoint.best_mode == "auto") checkpoint.best_mode = early_stop.mode;
  if (early_stop.mode != checkpoint.best_mode) {
    section.fail("mode",
                 str("is ", early_stop.mode, ", but checkpoint.best_mode is ", checkpoint.best_mode, '.'));
  }
}

}  // namespace

// Its keys have no declared defaults, which would put the section into every resolved config.
EarlyStopSettings::EarlyStopSettings(const Section& section)
    : metric(section.text("metric", "",
                          "End the run when this validation metric stops improving; by default that of "
                          "checkpoint.best, or val/loss. It is the default of checkpoint.best in turn.")),
      patience(section.present() ? 5 : 0) {
  const Json given = section.read(
      {.name = "patience",
       .type = Type::integer,
       .fallback = section.present() ? Json(patience) : Json(),
       .range = Range::at_least(1),
       .help = "This many validations in a row without an improvement end the run; by default 5."});
  if (!given.is_null()) patience = given;
  min_delta = section
                  .optional_real("min_delta", Range::at_least(0),
                                 "A change of no more than this is no improvement; by default 0.")
                  .value_or(0);
  const Json direction =
      section.read({.name = "mode",
                    .choices = {"auto", "min", "max"},
                    .help = "Which way is better; by default as checkpoint.best_mode finds it."});
  mode = direction.is_null() ? "auto" : direction.get<std::string>();
  if (!metric.empty() && !metric.starts_with("val/")) {
    section.fail("metric", str("is '", metric,
                               "', but the names of validation metrics begin with val/, as val/loss does."));
  }
}

TrainSettings::TrainSettings(const Section& section)
    : steps(section.length("steps", Section::required, "The length of the run.")),
      batch_size(section.integer("batch_size", 64, {1, 1e9}, "Samples in an update, over all ranks.")),
      micro_batch_size(
          section.integer("micro_batch_size", 0, Range::at_least(0),
                          "The most samples in one forward pass; 0 means a rank's whole share.")),
      precision(section.choice("precision", {"fp32", "bf16", "fp16"},
                               "The type of the forward pass. Weights stay float32.")),
      loss_scale(section.real("loss_scale", 65536, {1, 0x1p32}, "For fp16: the first loss scale.")),
      loss_scale_growth(section.integer("loss_scale_growth", 2000, Range::at_least(1),
                                        "For fp16: good updates in a row that double the scale.")),
      max_skips(section.integer("max_skips", 50, Range::at_least(1),
                                "This many skipped updates in a row end the run.")),
      max_time(section
                   .length("max_time", "0", "Save and exit this long after the command began; 0 means never.",
                           Type::time)
                   .amount),
      device(section.text("device", "auto", "cpu, cuda, cuda:N, or auto for a GPU if there is one.")),
      threads(section.integer(
          "threads", 0, {0, 4096},
          "Compute threads of each rank; 0 follows the cores, or on a resume the checkpoint.")),
      kernels(section.text("kernels", "cpu_kernels",
                           "The plugin whose kernels replace LibTorch's on a CPU, or none.")),
      cudnn_benchmark(
          section.flag("cudnn_benchmark", true,
                       "Let cuDNN time its algorithms and pick the fastest, unless deterministic.")),
      tf32(optional_flag(
          section, "tf32",
          "Let a GPU round float32 products to TF32. By default only convolutions do, as in PyTorch.")),
      channels_last(section.flag("channels_last", true,
                                 "On a GPU in mixed precision, run convolutions in channels-last.")),
      graph(section.choice("graph", {"off", "on", "auto"},
                           "Replay steps as CUDA graphs; auto first compares one with an eager step.")),
      recompute(section.flag(
          "recompute", false,
          "Compute the model's blocks again in backward, instead of keeping their activations.")),
      sync_batch_norm(section.flag("sync_batch_norm", false, "Take BatchNorm's statistics over all ranks.")),
      detect_anomaly(section.flag("detect_anomaly", false,
                                  "End the run at the first update that is not finite, and name the operator "
                                  "and hook behind it. Slow.")),
      early_stop(section["early_stop"]) {
  if (steps.amount == 0) section.fail("steps", "must be above 0.");
  deterministic =
      optional_flag(section, "deterministic",
                    "Use algorithms that repeat bit for bit. By default on for a CPU, off for a GPU.");
  const bool numbered = device.starts_with("cuda:") && device.size() > 5 && device.size() < 8 &&
                        device.find_first_not_of("0123456789", 5) == std::string::npos;
  if (device != "auto" && device != "cpu" && device != "cuda" && !numbered)
    section.fail("device", str("must be auto, cpu, cuda or cuda:N, but it is '", device, "'."));
}

CheckpointSettings::CheckpointSettings(const Section& section)
    : every(
          section.length("every", "1000", "How often to save; 0 saves only the last step.", Type::interval)),
      keep(section.integer("keep", 3, Range::at_least(0),
                           "How many of the newest checkpoints stay; 0 keeps all.")),
      keep_steps(section.lengths("keep_steps", "Steps that are saved and never removed.")),
      best(section.text("best", "",
                        "A validation metric, such as val/loss; the best step by it is saved and kept.")),
      best_mode(
          section.choice("best_mode", {"auto", "min", "max"}, "Which way is better; auto asks the model.")) {}

AverageSettings::AverageSettings(const Section& section)
    : steps(section.lengths("steps", "Average the checkpoints of these steps when the run ends.")),
      last(section.integer("last", 0, Range::at_least(0),
                           "Or the last so many of those that checkpoint.every and the last step give.")),
      best(section.integer("best", 0, Range::at_least(0),
                           "Or the best so many validated steps, by checkpoint.best or else val/loss.")),
      norm_batches(section.integer(
          "norm_batches", 100, Range::at_least(0),
          "Training batches from which BatchNorm statistics are computed anew; 0 averages them instead.")) {
  if ((steps.empty() ? 0 : 1) + (last > 0 ? 1 : 0) + (best > 0 ? 1 : 0) > 1)
    section.fail("", "takes only one of steps, last and best.");
}

double read_timeout(const Section& root) {
  const Section section = root["distributed"];
  const Length timeout = section.length(
      "timeout", "30 minutes", "How long a rank waits for the others before it gives up.", Type::time);
  if (timeout.amount == 0) section.fail("timeout", "must be above 0.");
  return timeout.amount;
}

Settings::Settings(const Section& root)
    : seed(static_cast<uint64_t>(root.integer(
          "seed", 0, Range::at_least(0), "Decides the initial weights, the data order and every draw."))),
      train(root["train"]),
      checkpoint(root["checkpoint"]),
      average(root["average"]),
      eval_every(root["eval"].length(
          "every", "1000", "How often to validate, besides at the start and the end; 0 never does.")),
      eval_batch_size(
          root["eval"].optional_integer("batch_size", Range::at_least(1),
                                        "Samples in a validation batch; by default as in a training pass.")),
      eval_samples(root["eval"].flag("samples", true, "Save the model's samples with each validation.")),
      sample_every(
          root["sample"].length("every", "1000", "How often to sample, besides at the end; 0 never does.")),
      sample_count(root["sample"].integer("count", 36, {1, 1e6}, "How many samples to make.")),
      log_every(root["log"].length("every", "50",
                                   "How often to log, besides at the end; 0 logs only validations.")),
      histograms_every(root["log"].length(
          "histograms", "1 epoch",
          "How often TensorBoard gets histograms of the gradients, besides at the end; 0 never.")),
      tensorboard(root["log"].flag("tensorboard", true, "Write TensorBoard event files.")),
      reporter_timeout(root["log"]
                           .length("reporter_timeout", "10s",
                                   "How long a job that has ended waits for its reporters.", Type::time)
                           .amount),
      timeout(read_timeout(root)),
      bucket_bytes(static_cast<int64_t>(
          root["distributed"].real("bucket_mb", 25, {0, 1e6}, "MiB of gradients that are sent together.") *
          (1 << 20))),
      shard_optimizer(root["distributed"].flag("shard_optimizer", false,
                                               "Keep each parameter's optimizer state on one rank only.")) {
  if (train.early_stop.is_on()) share_metric(train.early_stop, checkpoint, root["train"]["early_stop"]);
}

}  // namespace graft::core
