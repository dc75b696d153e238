// Times single layers, forward and backward, with LibTorch's kernels and with plugins/cpu_kernels.
// It uses one thread and that thread's processor time, so a busy machine disturbs it little.
//
//   bench-kernels [PART_OF_A_NAME] [REPEATS]
#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/autograd.h>

#include <format>
#include <iostream>

#include "common/program.h"
#include "plugin/kernel.h"
#include "runtime/device.h"

namespace graft::core {
namespace {

using at::Tensor;
using Sizes = std::vector<int64_t>;

struct Layer {
  std::string name;
  Sizes input;
  Sizes weight;
  std::function<Tensor(const Tensor& x, const Tensor& weight)> apply;
};

Layer convolution(const Sizes& input, const Sizes& weight, int64_t stride, int64_t padding,
                  int64_t dilation = 1) {
  return {"conv", input, weight, [=](const Tensor& x, const Tensor& w) {
            return at::convolution(x, w, {}, stride, padding, dilation, false, 0, 1);
          }};
}

Layer linear(int64_t rows, int64_t in, int64_t out) {
  return {"linear", {rows, in}, {out, in}, [](const Tensor& x, const Tensor& w) { return at::linear(x, w); }};
}

/// It has no weight, and `input` has its channels last.
Layer resampling(const std::string& name, const Sizes& input, Tensor (*apply)(const Tensor&)) {
  return {name, input, {}, [=](const Tensor& x, const Tensor& /*weight*/) { return apply(x.movedim(3, 1)); }};
}

std::vector<Layer> layers() {
  const auto halve = [](const Tensor& x) { return at::avg_pool2d(x, 2); };
  const auto blur = [](const Tensor& x) { return at::avg_pool2d(x, 3, 1, 1); };
  const auto adapt = [](const Tensor& x) { return at::adaptive_avg_pool2d(x, {6, 6}); };
  const auto nearest = [](const Tensor& x) { return at::upsample_nearest2d(x, {128, 128}); };
  const auto bilinear = [](const Tensor& x) { return at::upsample_bilinear2d(x, {128, 128}, false); };
  const auto reflect = [](const Tensor& x) { return at::reflection_pad2d(x, {1, 1, 1, 1}); };
  return {convolution({64, 3, 64, 64}, {64, 3, 4, 4}, 2, 1),
          convolution({64, 64, 32, 32}, {128, 64, 4, 4}, 2, 1),
          convolution({64, 128, 16, 16}, {256, 128, 4, 4}, 2, 1),
          convolution({64, 256, 8, 8}, {512, 256, 4, 4}, 2, 1),
          convolution({4, 128, 64, 64}, {128, 128, 3, 3}, 1, 1),
          convolution({4, 128, 32, 32}, {128, 128, 3, 3}, 1, 1),
          convolution({4, 256, 16, 16}, {256, 256, 3, 3}, 1, 1),
          convolution({4, 256, 8, 8}, {256, 256, 3, 3}, 1, 1),
          convolution({4, 512, 4, 4}, {512, 512, 3, 3}, 1, 1),
          convolution({4, 128, 65, 65}, {128, 128, 3, 3}, 2, 0),
          convolution({4, 128, 64, 64}, {3, 128, 3, 3}, 1, 1),
          convolution({1, 64, 16000}, {128, 64, 3}, 1, 32, 32),
          convolution({1, 64, 16000}, {64, 64, 1}, 1, 0),
          convolution({1, 80, 16000}, {128, 80, 1}, 1, 0),
          linear(400, 768, 3072),
          linear(1576, 2048, 512),
          linear(4160, 192, 576),
          resampling("pool 2x2", {4, 56, 56, 256}, halve),
          resampling("pool 3x3", {4, 35, 35, 288}, blur),
          resampling("pool to 6x6", {4, 32, 32, 512}, adapt),
          resampling("resize nearest", {4, 64, 64, 64}, nearest),
          resampling("resize bilinear", {4, 64, 64, 64}, bilinear),
          resampling("resize bilinear", {4, 16, 16, 21}, bilinear),
          resampling("reflect", {4, 32, 32, 128}, reflect),
          resampling("reflect", {4, 128, 128, 32}, reflect)};
}

double thread_ms() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (1e3 * static_cast<double>(now.tv_sec)) + (1e-6 * static_cast<double>(now.tv_nsec));
}

/// The least times of the forward pass and of each gradient.
std::string time_layer(const Layer& layer, int repeats) {
  std::array<double, 3> best{INFINITY, INFINITY, INFINITY};
  const std::array inputs{at::rand(layer.input).sub(0.5).requires_grad_(),
                          at::rand(layer.weight).sub(0.5).requires_grad_()};
  const auto timed = [&](size_t pass, const auto& body) {
    const double start = thread_ms();
    auto result = body();
    best.at(pass) = std::min(best.at(pass), thread_ms() - start);
    return result;
  };
  for (int round = 0; round < repeats; ++round) {
    const Tensor y = timed(0, [&] { return layer.apply(inputs[0], inputs[1]); });
    for (const size_t i : {0, 1}) {
      timed(i + 1,
            [&] { return torch::autograd::grad({y}, {inputs.at(i)}, {y.detach()}, true, false, true); });
    }
  }
  return std::format("{:9.2f}{:8.2f}{:8.2f}", best[0], best[1], best[2]);
}

}  // namespace
}  // namespace graft::core

int main(int argc, char** argv) try {
  graft::core::locate_installation();
  using namespace graft::core;
  const std::vector<std::string> words(argv + 1, argv + argc);
  at::set_num_threads(1);
  use_caching_allocator();
  Registry registry(plugin_search_path({}));
  std::cout << "ms for the result, the input's gradient and the weight's: cpu_kernels, then LibTorch\n";
  for (const Layer& layer : layers()) {
    const std::string name = str(layer.name, ' ', join(layer.input, "x"), ' ', join(layer.weight, "x"));
    if (!words.empty() && name.find(words[0]) == std::string::npos) continue;
    std::cout << std::format("{:<34}", name);
    for (const char* kernels : {"cpu_kernels", "none"}) {
      use_kernels(registry, kernels);
      std::cout << time_layer(layer, words.size() > 1 ? std::stoi(words[1]) : 3);
    }
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
