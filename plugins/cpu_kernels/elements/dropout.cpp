#include "elements/dropout.h"

#include "operators.h"
#include "tasks.h"

namespace cpu_kernels {

uint64_t Dropout::draw_seed() {
  static const graft::Op empty("aten::empty.memory_format");
  static const graft::Op random("aten::random_");
  const Operand seed(random.tensor({empty.tensor({Shape(), graft::DType::i64, {}, graft::Device::cpu})}));
  return *static_cast<const uint64_t*>(seed.memory);
}

Results dropout_factors(Arguments args) {
  const Operand x(args[0]);
  if (!x.usable() || !Dropout::takes(number(args[1]))) return {};
  const Operand factors = Operand::like(x);
  const Dropout dropout(number(args[1]), Dropout::draw_seed());
  constexpr Index stretch = 128 * lanes;
  const Index count = x.count();
  run_ranges(divide_up(count, stretch), 8 * stretch, [&](Range part) {
    for (Index index = part.begin; index < part.end; ++index) {
      const Dropout::Keys keys = dropout.streams(index * lanes);
      const Numbers to = factors.numbers + (index * stretch);
      for_vectors(std::min(stretch, count - (index * stretch)),
                  [&](Index i, Index n) { store(to + i, dropout.factors(keys, i / lanes), n); });
    }
  });
  return {factors.tensor};
}

}  // namespace cpu_kernels
