// mm, addmm and bmm.
#include "operators.h"
#include "product/product.h"

namespace cpu_kernels {
namespace {

/// The last two axes.
AnyMatrix matrix_of(const Operand& operand, Index batch = 0) {
  const size_t last = operand.shape.size() - 1;
  return {operand.numbers + (batch * operand.strides[0]), operand.shape[last - 1], operand.shape[last],
          operand.strides[last - 1], operand.strides[last]};
}

/// A product with a vector would spend its time on packing, or on the empty part of a panel.
bool suits_product(const Operand& a, const Operand& b, Index rank) {
  if (!a.usable() || !b.usable() || a.dtype != b.dtype || a.rank() != rank || b.rank() != rank) return false;
  return products_pay_for(a, a.is_narrow()) && matrix_of(a).columns == matrix_of(b).rows &&
         matrix_of(a).rows >= 4 && matrix_of(b).columns >= 4;
}

Results product_of(const Operand& a, const Operand& b, const AnyPanels& addend) {
  const Operand c = Operand::make({a.shape[0], b.shape[1]}, a.dtype);
  multiply_in_parallel({{matrix_of(a), matrix_of(b), {c.numbers, b.shape[1]}, addend}});
  return {c.tensor};
}

}  // namespace

Results mm(Arguments args) {
  const Operand a(args[0]);
  const Operand b(args[1]);
  return suits_product(a, b, 2) ? product_of(a, b, {}) : Results();
}

Results addmm(Arguments args) {
  const Operand addend(args[0]);
  const Operand a(args[1]);
  const Operand b(args[2]);
  if (!suits_product(a, b, 2) || number(args[3]) != 1 || number(args[4]) != 1 || addend.dtype != a.dtype)
    return {};
  if (addend.has_shape(b.shape.last(1)) && addend.is_contiguous())
    return product_of(a, b, {addend.numbers, 0});
  if (addend.has_shape(std::array{a.shape[0], b.shape[1]}) && addend.strides[1] == 1)
    return product_of(a, b, {addend.numbers, addend.strides[0]});
  return {};
}

Results addmm_in_place(Arguments args) {
  const Operand c(args[0]);
  const Operand a(args[1]);
  const Operand b(args[2]);
  if (!suits_product(a, b, 2) || number(args[3]) != 1 || number(args[4]) != 1 || c.dtype != a.dtype ||
      !c.has_shape(std::array{a.shape[0], b.shape[1]}) || !c.is_contiguous())
    return {};
  multiply_in_parallel({{matrix_of(a), matrix_of(b), panels_of(rows_of(c)), panels_of(rows_of(c))}});
  return {c.tensor};
}

Results bmm(Arguments args) {
  const Operand a(args[0]);
  const Operand b(args[1]);
  if (!suits_product(a, b, 3) || a.shape[0] != b.shape[0]) return {};
  const Operand c = Operand::make({a.shape[0], a.shape[1], b.shape[2]}, a.dtype);
  const auto product = [&](Index i) {
    return Multiplication{matrix_of(a, i), matrix_of(b, i), {matrix_of(c, i).data, b.shape[2]}};
  };
  if (a.shape[0] < thread_count()) {
    for (Index i = 0; i < a.shape[0]; ++i) multiply_in_parallel({product(i)});
  } else {
    run_ranges(a.shape[0], a.shape[1] * a.shape[2] * b.shape[2], [&](Range part) {
      for (Index i = part.begin; i < part.end; ++i) multiply(product(i));
    });
  }
  return {c.tensor};
}

}  // namespace cpu_kernels
