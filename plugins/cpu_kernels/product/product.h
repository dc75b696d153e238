// Matrix products of any size.
#pragma once

#include "product/tile.h"

namespace cpu_kernels {

struct Finish {
  explicit operator bool() const { return static_cast<bool>(body); }

  std::function<void(Range rows, Range columns)> body;
  /// Matrices of c's shape whose same block it reads or writes, so that this is fetched in time. They may be
  /// absent, or c itself.
  std::array<AnyMatrix, 5> touched{};
};

/// Calls `body(row..., length)` with the rows of a block in each of the matrices.
template <class Body, class... Matrices>
Finish for_rows_of(Body body, Matrices... matrices) {
  return {[=](Range rows, Range columns) {
            for (Index i = rows.begin; i < rows.end; ++i)
              body((matrices.row(i) + columns.begin)..., columns.size());
          },
          {matrices...}};
}

/// Work that is cheapest during a product, while its operands are in the cache.
struct Extras {
  float* row_sums =
      nullptr;  ///< Receives the sum of each row of a, whose rows or columns must lie side by side.
  float* column_sums = nullptr;  ///< Receives the sum of each column of b, whose columns must.
  Finish finish;                 ///< Is called on each block of c when that is complete.
};

/// An addend with one number for each row, or none if they are null. One panel stands for all.
class RowBias {
 public:
  RowBias(const float* bias, Index rows) {
    for (Index i = 0; bias != nullptr && i < rows; ++i) panel_.insert(panel_.end(), line, bias[i]);
  }
  AnyPanels panels() const { return {panel_.empty() ? nullptr : panel_.data(), line, 0}; }

 private:
  std::vector<float> panel_;
};

/// c = addend + a·b
struct Multiplication {
  AnyMatrix a;
  AnyMatrix b;
  AnyPanels c;       ///< Row-major.
  AnyPanels addend;  ///< It may be absent, or c itself. It is float32 unless the product rounds.
  Extras extras;
  bool is_mixed = false;

  /// Whether a and b count only to the precision of bfloat16. Sums are float32 in any case.
  bool rounds() const { return is_mixed || a.data.is_narrow() || b.data.is_narrow() || c.data.is_narrow(); }
};

/// On this thread.
void multiply(const Multiplication& product);

/// On all threads. None of the products may need another's result, and those without a c are left out. The
/// tasks of later ones fill the gaps that earlier ones leave.
void multiply_in_parallel(std::initializer_list<Multiplication> products);

/// Whether these products should take work that saves no arithmetic. They are tuned only for x86-64.
constexpr bool plain_products_pay() { return HWY_ARCH_X86 != 0; }

/// Whether products that round may be asked for. Where there is AMX, LibTorch's use it and are the faster.
bool rounded_products_pay();

/// Whether to take a chain of products on this input. Autocast would bring either type to bfloat16.
inline bool products_pay_for(const Operand& x, bool is_mixed) {
  return is_mixed ? x.usable() && rounded_products_pay() : x.is_float32() && plain_products_pay();
}
/// That of a product's result.
inline DType product_type(bool is_mixed) { return is_mixed ? DType::bf16 : DType::f32; }
constexpr Index product_bytes(bool is_mixed) { return is_mixed ? sizeof(Bfloat16) : sizeof(float); }

/// For `multiply`.
void multiply_rounded(const Multiplication& product);
/// For Extras: sets `sums` to those of the columns, or adds them.
void sum_columns(const AnyPanels& panels, Index rows, Index columns, float* sums, bool add);
void sum_rows(const AnyMatrix& matrix, float* sums, bool add);

}  // namespace cpu_kernels
