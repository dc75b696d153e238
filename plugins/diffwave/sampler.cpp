// A long clip goes through a network of limited reach in chunks, each with the neighbouring samples
// that it can see, so the result is that of the whole clip. A chunk takes several reverse steps before
// the next chunk begins, so that its mel is upsampled once for all of them. Each of these steps trails
// the one before by the network's reach, and thus reads only what is finished:
//
//   step 3   |  chunk 1  |   chunk 2   |
//   step 2   |   chunk 1   |   chunk 2   |
//   step 1   |    chunk 1    |   chunk 2   |
#include "sampler.h"

namespace diffwave {
namespace {

struct Tiling {
  int64_t chunk;
  int64_t reach = 0;
  int64_t depth = 1;  ///< Steps that a chunk takes at a time. Each needs a copy of the waveform.
};

Tiling choose_tiling(std::optional<int64_t> reach, int64_t chunk, int64_t length) {
  if (!reach || length <= chunk) return {length};
  return {chunk, *reach, std::clamp<int64_t>(chunk / *reach, 1, 8)};
}

}  // namespace

Sampler::Sampler(const graft::Options& options, const Schedule& schedule)
    : fast_(options.choice("sampler", {"full", "fast"}, "Every step of training, or those of fast_betas.") ==
            "fast"),
      chunk_(options.integer("chunk", 32768, {1, 1e12},
                             "WaveNet works on this many samples at a time, which bounds its memory.")) {
  const std::vector<double> published{1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5};
  std::vector<double> betas =
      options.reals("fast_betas", published, {0, 1, GRAFT_OPTION_ABOVE_MIN | GRAFT_OPTION_BELOW_MAX},
                    "The fast sampler's schedule. Where the default leaves the range of training, six evenly "
                    "spaced training steps take its place.");
  if (betas == published && !schedule.covers(betas)) betas = schedule.respaced(std::ssize(betas));
  path_ = fast_ ? schedule.reverse(betas) : schedule.full_reverse();
}

void Sampler::describe() const {
  if (!fast_) return;
  std::ostringstream steps;
  steps.precision(4);
  for (const ReverseStep& entry : path_) steps << ' ' << std::fixed << entry.step;
  graft::info("the fast sampler visits the steps", steps.str());
}

Tensor Sampler::operator()(const graft::Context& context, const Backbone& network, const Tensor& mel,
                           int64_t count, int64_t length) const {
  const auto [chunk, reach, depth] = choose_tiling(network.reach(), chunk_, length);
  const Span clip{0, length};
  const int64_t steps = std::ssize(path_);
  const auto noise = [&](int64_t index) { return context.normal("sample_noise", {count, 1, length}, index); };
  Pass pass(mel, clip, /*repeated=*/true);
  int64_t done = 0;

  // `after` already holds the step's fresh noise.
  const auto advance = [&](const ReverseStep& step, const Tensor& before, const Tensor& after, Span span) {
    if (span.length() <= 0) return;
    pass.part = span.widened(reach).inside(clip);
    const Tensor estimate = network(cut(before, pass.part), graft::full({1}, step.step, DType::f32), pass);
    const Tensor own = cut(estimate, span.counted_from(pass.part.first));
    cut(after, span).add_(sub(cut(before, span), own, step.noise_weight), step.scale);
    done += span.length();
    context.progress(done / chunk, steps * length / chunk);
  };

  Tensor audio = noise(0);
  for (int64_t first = 0; first < steps; first += depth) {
    const int64_t taken = std::min(depth, steps - first);
    std::vector<Tensor> states{audio};
    for (int64_t i = first; i < first + taken; ++i)
      states.push_back(i + 1 < steps ? noise(i + 1) * path_[i].sigma : zeros_like(audio));
    for (int64_t start = 0; start - ((taken - 1) * reach) < length; start += chunk) {
      pass.move_window(Span{start - (taken * reach), start + chunk + reach}.inside(clip));
      for (int64_t i = 0; i < taken; ++i) {
        advance(path_[first + i], states[i], states[i + 1],
                Span{start, start + chunk}.counted_from(i * reach).inside(clip));
      }
    }
    audio = states.back();
  }
  return audio;
}

}  // namespace diffwave
