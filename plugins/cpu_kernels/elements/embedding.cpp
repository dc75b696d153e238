// The gradient of an embedding. Each task owns some rows of the table, and adds to them in the order of the
// tokens.
#include "operators.h"
#include "streams.h"

namespace cpu_kernels {

Results embedding_dense_backward(Arguments args) {
  const Operand given(args[0]);
  const Operand indices(args[1]);
  const Index rows = args[2].as.integer;
  if (!given.is_float32() || indices.dtype != DType::i64 || given.rank() != indices.rank() + 1 ||
      given.count() != indices.count() * given.shape.back() || rows <= 0 || args[4].as.integer != 0)
    return {};
  const Operand gradient = given.in_format(graft::Format::contiguous);
  const Operand in_order = indices.in_format(graft::Format::contiguous);
  const std::span tokens(static_cast<const Index*>(in_order.memory), in_order.count());
  const Index width = gradient.shape.back();
  const Operand table = Operand::make({rows, width});
  const bool streams = streaming_pays(rows_of(table));
  run_ranges(rows, 8 * width * divide_up(rows + std::ssize(tokens), rows), [&](Range part) {
    for_vectors(part.size() * width, [write = Writer(streams), first = table.data + (part.begin * width)](
                                         Index i, Index n) { write(first + i, splat(0), n); });
    for (Index place = 0; const Index token : tokens) {
      if (token >= part.begin && token < part.end && token != args[3].as.integer)
        add_to(table.data + (token * width), gradient.data + (place * width), width);
      ++place;
    }
  });
  return {table.tensor};
}

}  // namespace cpu_kernels
