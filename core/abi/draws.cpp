#include "abi/draws.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/stack.h>

#include <numbers>

#include "abi/boundary.h"
#include "runtime/modes.h"
#include "runtime/pass.h"

namespace graft::core {
namespace {

/// Up to this many numbers, the host draws sooner than it could launch the operators that do.
constexpr int64_t small_draw = 4096;

void fill(const Array& numbers, Key key, uint32_t distribution, int64_t limit) {
  Random random(key);
  if (distribution == GRAFT_DRAW_NORMAL) {
    random.fill_normal(numbers.as<float>());
  } else if (distribution == GRAFT_DRAW_UNIFORM) {
    random.fill_uniform(numbers.as<float>());
  } else {
    for (int64_t& number : numbers.as<int64_t>()) number = random.below(limit);
  }
}

Tensor given_draw(Tensor tensor, const graft_draw& draw, const Shape& shape) {
  const bool indexed = (draw.flags & GRAFT_DRAW_INDEXED) != 0;
  const std::string whole = summary(tensor);
  if (indexed && tensor.dim() > 0 && draw.index >= 0 && draw.index < tensor.size(0))
    tensor = tensor[draw.index];
  if (tensor.sizes() != shape) {
    throw InputError("the batch's '", draw.name, "' stands in for a draw of shape ", shape_text(shape),
                     indexed ? str(" at index ", draw.index) : "", ", but it is ", whole);
  }
  return tensor.to(default_device());
}

/// Without the sign that an int64 would shift in.
Tensor shifted_right(const Tensor& bits, int count) {
  return bits.bitwise_right_shift(count).bitwise_and_((int64_t{1} << (64 - count)) - 1);
}

/// The first outputs of Random::bits(), for each key.
Tensor random_bits(const Tensor& keys, int64_t count) {
  const auto signed_of = [](uint64_t bits) { return static_cast<int64_t>(bits); };
  Tensor x = keys.unsqueeze(1).add(at::arange(1, count + 1, keys.options()).mul_(signed_of(Random::gamma)));
  for (const auto& [shift, factor] : Random::rounds) {
    x.bitwise_xor_(shifted_right(x, shift));
    if (factor != 1) x.mul_(signed_of(factor));
  }
  return x;
}

}  // namespace

Tensor expand_keys(const Tensor& keys, int64_t length, uint32_t distribution) {
  if (distribution == GRAFT_DRAW_UNIFORM)
    return shifted_right(random_bits(keys, length), 40).to(at::kFloat).mul_(0x1p-24);
  const Tensor uniform = shifted_right(random_bits(keys, length + (length % 2)), 11)
                             .to(at::kDouble)
                             .mul_(0x1p-53)
                             .unflatten(1, {-1, 2});
  const Tensor radius = uniform.select(2, 0).neg().add_(1).log_().mul_(-2).sqrt_();
  const Tensor angle = uniform.select(2, 1).mul(2 * std::numbers::pi);
  const Tensor pairs = at::stack({angle.cos().mul_(radius), angle.sin().mul_(radius)}, 2);
  return pairs.flatten(1).narrow(1, 0, length).to(at::kFloat);
}

namespace {

/// Undefined if the call has none for this draw.
Tensor take_stand_in(const Call& call, const std::string& name) {
  Tensor tensor = call.given_draws == nullptr ? Tensor() : call.given_draws->tensor(name);
  if (tensor.defined() && call.on_given_draw) call.on_given_draw(name);
  return tensor;
}

}  // namespace

Tensor make_draw(const Call& call, const graft_draw& draw) {
  const std::string name = given(draw.name, "the draw's name");
  const Shape shape =
      draw.rank == 0 ? Shape() : Shape(given(draw.shape, "the draw's shape"), draw.shape + draw.rank);
  if (const Tensor stand_in = take_stand_in(call, name); stand_in.defined())
    return given_draw(stand_in, draw, shape);

  if (draw.distribution > GRAFT_DRAW_INTEGER)
    throw Error(draw.distribution, " is no GRAFT_DRAW_* distribution");
  if (draw.distribution == GRAFT_DRAW_INTEGER && draw.limit < 1)
    throw Error("the draw '", name, "' needs a limit of at least 1");
  const bool is_shared = (draw.flags & GRAFT_DRAW_SHARED) != 0;
  if (!is_shared && (shape.empty() || (call.training != 0 && shape[0] != call.batch_size))) {
    throw Error("the draw '", name, "' has the shape ", shape_text(shape), ", which does not start with the ",
                call.batch_size, " samples of this micro-batch");
  }
  const DType dtype = draw.distribution == GRAFT_DRAW_INTEGER ? DType::i64 : DType::f32;
  const auto count = static_cast<int64_t>(byte_count(dtype, shape) / element_size(dtype));
  const int64_t rows = is_shared ? 1 : shape[0];
  const auto row_keys = [is_shared, rows, name, first = call.first_sample, fixed = call.draws,
                         live = call.draws_of_pass,
                         index = (draw.flags & GRAFT_DRAW_INDEXED) != 0 ? draw.index : -1] {
    const Key key = (live ? live() : fixed) / name / index;
    std::vector keys(static_cast<size_t>(rows), key / "shared");
    for (size_t row = 0; !is_shared && row < keys.size(); ++row)
      keys[row] = key / (first + static_cast<int64_t>(row));
    return keys;
  };

  if (default_device().is_cpu() || dtype == DType::i64 || count <= small_draw) {
    return host_input(
        [row_keys, is_shared, dtype, shape, distribution = draw.distribution, limit = draw.limit] {
          const Array numbers(dtype, shape);
          for (int64_t row = 0; const Key key : row_keys())
            fill(is_shared ? numbers : numbers[row++], key, distribution, limit);
          return to_tensor(numbers);
        });
  }
  const Tensor keys = host_input([row_keys, rows] {
    const Array bits(DType::i64, {rows});
    std::ranges::transform(row_keys(), bits.as<uint64_t>().begin(), &Key::bits);
    return to_tensor(bits);
  });
  return expand_keys(keys, count / rows, draw.distribution).view(shape);
}

}  // namespace graft::core
