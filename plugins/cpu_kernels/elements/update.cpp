// The passes of an update over all of a network's parameters, each in one call.
#include <cmath>
#include <numeric>

#include "operators.h"
#include "tasks.h"

namespace cpu_kernels {
namespace {

/// Some elements of one tensor of a list.
struct Span {
  size_t tensor;
  Range elements;
};

std::vector<Span> spans_of(std::span<const Operand> tensors) {
  constexpr Index longest = 1 << 16;
  std::vector<Span> spans;
  for (size_t tensor = 0; tensor < tensors.size(); ++tensor) {
    const Index count = tensors[tensor].count();
    for (Index first = 0; first < count; first += longest)
      spans.push_back({tensor, {first, std::min(first + longest, count)}});
  }
  return spans;
}

/// Calls `body` with the index of each.
void for_spans(std::span<const Span> spans, Index work_each, const std::function<void(Index)>& body) {
  Index elements = 0;
  for (const Span& span : spans) elements += span.elements.size();
  run_tasks_for(elements * work_each, std::ssize(spans), body);
}

bool is_dense(const Operand& tensor) { return tensor.is_float32() && tensor.is_contiguous(); }

bool are_like(std::span<const Operand> tensors, std::span<const Operand> weights) {
  return std::ranges::equal(tensors, weights, [](const Operand& tensor, const Operand& weight) {
    return is_dense(tensor) && tensor.has_shape(weight.shape);
  });
}

/// from + share·(to - from), measured from the nearer end, so that a share of 0 or 1 is exact.
class Blend {
 public:
  explicit Blend(double share)
      : nearer_from_(share < 0.5), factor_(static_cast<float>(nearer_from_ ? share : share - 1)) {}
  HWY_INLINE Vec operator()(Vec from, Vec to) const {
    return hn::MulAdd(splat(factor_), to - from, nearer_from_ ? from : to);
  }

 private:
  bool nearer_from_;
  float factor_;
};

struct Adam {
  /// `numbers` are the arguments from `rate` on.
  Adam(Arguments numbers, double count)
      : first(1 - number(numbers[1])),
        beta2(static_cast<float>(number(numbers[2]))),
        square_share(static_cast<float>(1 - number(numbers[2]))),
        eps(static_cast<float>(number(numbers[3]))),
        gradient_factor(static_cast<float>(number(numbers[6]))),
        average(number(numbers[7])),
        step_size(static_cast<float>(number(numbers[0]) / (1 - std::pow(number(numbers[1]), count)))),
        correction(static_cast<float>(1 / std::sqrt(1 - std::pow(number(numbers[2]), count)))) {
    const bool decoupled = numbers[5].as.integer != 0;
    coupled_decay = static_cast<float>(decoupled ? 0 : number(numbers[4]));
    kept = static_cast<float>(decoupled ? 1 - (number(numbers[0]) * number(numbers[4])) : 1);
  }

  Blend first;
  float beta2;
  float square_share;
  float eps;
  float gradient_factor;
  Blend average;
  float step_size;
  float correction;
  float coupled_decay;
  float kept;
};

/// The arrays are the weight, its gradient, its two moments, and its average or null.
HWY_FLATTEN void step_span(const Adam adam, const std::array<float*, 5> arrays, Index length) {
  for_vectors(length, [&](Index i, Index n) {
    const Vec before = load(arrays[0] + i, n);
    const Vec g =
        hn::MulAdd(before, splat(adam.coupled_decay), load(arrays[1] + i, n) * splat(adam.gradient_factor));
    const Vec first = adam.first(load(arrays[2] + i, n), g);
    const Vec second =
        hn::MulAdd(splat(adam.square_share) * g, g, load(arrays[3] + i, n) * splat(adam.beta2));
    const Vec step =
        splat(adam.step_size) * first / hn::MulAdd(hn::Sqrt(second), splat(adam.correction), splat(adam.eps));
    const Vec after = hn::MulSub(before, splat(adam.kept), step);
    store(arrays[0] + i, after, n);
    store(arrays[2] + i, first, n);
    store(arrays[3] + i, second, n);
    if (arrays[4] != nullptr) store(arrays[4] + i, adam.average(load(arrays[4] + i, n), after), n);
  });
}

}  // namespace

Results total_norm(Arguments args) {
  const std::vector<Operand> tensors = operands(args[0]);
  if (!std::ranges::all_of(tensors, is_dense)) return {};
  const std::vector<Span> spans = spans_of(tensors);
  std::vector<double> squares(spans.size());
  for_spans(spans, 4, [&](Index index) {
    const auto& [tensor, elements] = spans[index];
    squares[index] =
        sum_over(elements.size(), [values = tensors[tensor].data + elements.begin](Index i, Index n) {
          prefetch<2>(values, i + 1024);
          return load(values + i, n) * load(values + i, n);
        });
  });
  const Operand norm = Operand::make(Shape());
  // Like LibTorch's, it is infinite if the sum does not fit a float.
  *norm.data = std::sqrt(static_cast<float>(std::accumulate(squares.begin(), squares.end(), 0.0)));
  return {norm.tensor};
}

bool adam_step(Arguments args) {
  const std::array lists{operands(args[0]), operands(args[1]), operands(args[2]), operands(args[3]),
                         operands(args[4])};
  const std::vector<Operand>& weights = lists[0];
  const std::vector<Operand> counts = operands(args[5]);
  const std::span present = std::span(lists).first(lists[4].empty() ? 4 : 5);
  if (!std::ranges::all_of(present, [&](const auto& list) { return are_like(list, weights); }) ||
      counts.size() != weights.size() || !std::ranges::all_of(counts, [](const Operand& count) {
        return count.is_float32() && count.rank() == 0;
      }))
    return false;

  for (const Operand& count : counts) ++*count.data;
  const std::vector<Span> spans = spans_of(weights);
  for_spans(spans, 64, [&](Index index) {
    const auto& [tensor, elements] = spans[index];
    std::array<float*, 5> arrays{};
    for (size_t role = 0; role < present.size(); ++role)
      arrays.at(role) = present[role][tensor].data + elements.begin;
    step_span(Adam(args.subspan(6), *counts[tensor].data), arrays, elements.size());
  });
  return true;
}

}  // namespace cpu_kernels
