#include "graph/arithmetic.h"

#include <array>
#include <cmath>

namespace exported {
namespace {

using graft::Arg;
using Numbers = const graft_value*;

bool any_real(Numbers x) { return x[0].kind == GRAFT_VALUE_FLOAT || x[1].kind == GRAFT_VALUE_FLOAT; }

[[noreturn]] void overflow() { throw InputError("the result does not fit 64 bits"); }

int64_t truncated(const graft_value& value) {
  if (value.kind != GRAFT_VALUE_FLOAT) return value.as.integer;
  if (!(std::abs(value.as.real) < 0x1p63)) overflow();
  return static_cast<int64_t>(value.as.real);
}

int64_t product(int64_t a, int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) overflow();
  return a;
}

int64_t integer_power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = product(result, base);
    if (exponent > 1) base = product(base, base);
  }
  return result;
}

double divisor(Numbers x) {
  if (real_of(x[1]) == 0) throw InputError("it divides by zero");
  return real_of(x[1]);
}

graft_value plus(Numbers x) {
  if (any_real(x)) return Arg(real_of(x[0]) + real_of(x[1]));
  int64_t sum = 0;
  if (__builtin_add_overflow(x[0].as.integer, x[1].as.integer, &sum)) overflow();
  return Arg(sum);
}

graft_value negated(Numbers x) {
  return x[0].kind == GRAFT_VALUE_FLOAT ? Arg(-x[0].as.real) : Arg(product(x[0].as.integer, -1));
}

graft_value minus(Numbers x) { return plus(std::array{x[0], negated(x + 1)}.data()); }

graft_value times(Numbers x) {
  return any_real(x) ? Arg(real_of(x[0]) * real_of(x[1])) : Arg(product(x[0].as.integer, x[1].as.integer));
}

/// Rounds towards minus infinity.
graft_value floor_quotient(Numbers x) {
  const double by = divisor(x);
  if (any_real(x)) return Arg(std::floor(real_of(x[0]) / by));
  const int64_t a = x[0].as.integer;
  const int64_t b = x[1].as.integer;
  if (b == -1) return negated(x);
  return Arg((a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0));
}

graft_value modulo(Numbers x) {
  return minus(std::array{x[0], times(std::array{floor_quotient(x), x[1]}.data())}.data());
}

graft_value power(Numbers x) {
  if (any_real(x) || x[1].as.integer < 0) return Arg(std::pow(real_of(x[0]), real_of(x[1])));
  return Arg(integer_power(x[0].as.integer, x[1].as.integer));
}

template <class Compare>
graft_value compared(Numbers x) {
  return Arg(any_real(x) ? Compare()(real_of(x[0]), real_of(x[1]))
                         : Compare()(x[0].as.integer, x[1].as.integer));
}

template <class Combine>
graft_value bitwise(Numbers x) {
  const int64_t bits = Combine()(truncated(x[0]), truncated(x[1]));
  return x[0].kind == GRAFT_VALUE_BOOL && x[1].kind == GRAFT_VALUE_BOOL ? Arg(bits != 0) : Arg(bits);
}

template <class Compare>
graft_value extreme(Numbers x) {
  const graft_value& chosen = compared<Compare>(x).as.integer != 0 ? x[0] : x[1];
  return any_real(x) ? Arg(real_of(chosen)) : chosen;
}

template <auto Apply>
graft_value shifted(Numbers x) {
  return Apply(std::array<graft_value, 2>{x[0], Arg(integer_power(2, truncated(x[1])))}.data());
}

graft_value to_integer(Numbers x) { return Arg(truncated(x[0])); }

constexpr std::array functions{
    Arithmetic{"_operator.add", 2, plus},
    Arithmetic{"_operator.sub", 2, minus},
    Arithmetic{"_operator.mul", 2, times},
    Arithmetic{"_operator.floordiv", 2, floor_quotient},
    Arithmetic{"_operator.mod", 2, modulo},
    Arithmetic{"_operator.pow", 2, power},
    Arithmetic{"_operator.truediv", 2,
               [](Numbers x) -> graft_value { return Arg(real_of(x[0]) / divisor(x)); }},
    Arithmetic{"_operator.neg", 1, negated},
    Arithmetic{"_operator.pos", 1, [](Numbers x) { return x[0]; }},
    Arithmetic{"_operator.eq", 2, compared<std::equal_to<>>},
    Arithmetic{"_operator.ne", 2, compared<std::not_equal_to<>>},
    Arithmetic{"_operator.lt", 2, compared<std::less<>>},
    Arithmetic{"_operator.le", 2, compared<std::less_equal<>>},
    Arithmetic{"_operator.gt", 2, compared<std::greater<>>},
    Arithmetic{"_operator.ge", 2, compared<std::greater_equal<>>},
    Arithmetic{"_operator.and_", 2, bitwise<std::bit_and<>>},
    Arithmetic{"_operator.or_", 2, bitwise<std::bit_or<>>},
    Arithmetic{"_operator.lshift", 2, shifted<times>},
    Arithmetic{"_operator.rshift", 2, shifted<floor_quotient>},
    Arithmetic{"math.trunc", 1, to_integer},
    Arithmetic{"torch.sym_int", 1, to_integer},
    Arithmetic{"torch.sym_float", 1, [](Numbers x) -> graft_value { return Arg(real_of(x[0])); }},
    Arithmetic{"torch.sym_not", 1, [](Numbers x) -> graft_value { return Arg(real_of(x[0]) == 0); }},
    Arithmetic{"torch.sym_ite", 3, [](Numbers x) { return real_of(x[0]) != 0 ? x[1] : x[2]; }},
    Arithmetic{"torch.sym_max", 2, extreme<std::greater<>>},
    Arithmetic{"torch.sym_min", 2, extreme<std::less<>>},
    Arithmetic{"torch._sym_sqrt", 1, [](Numbers x) -> graft_value { return Arg(std::sqrt(real_of(x[0]))); }}};

}  // namespace

const Arithmetic& arithmetic_of(const Node& node) {
  const auto* found = std::ranges::find(functions, node.target, &Arithmetic::name);
  if (found == functions.end() || found->operands != node.arguments.size() || node.results.size() != 1) {
    throw InputError("it calls the unknown operator ", node.target, node.where(),
                     ". graft runs no Python: only ATen's operators, and arithmetic on sizes");
  }
  return *found;
}

}  // namespace exported
