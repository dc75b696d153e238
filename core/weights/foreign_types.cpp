#include "weights/foreign_types.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace graft::core {
namespace {

template <class From, class To, DType wide>
Array widen_integers(const Array& array) {
  Array result(wide, array.shape());
  std::ranges::transform(array.as<From>(), result.as<To>().begin(),
                         [](From value) { return static_cast<To>(value); });
  return result;
}

/// A finite number of a sign bit, an exponent, and `fraction_bits` more.
float finite_float8(unsigned code, unsigned fraction_bits, int bias) {
  const auto exponent = static_cast<int>((code & 0x7F) >> fraction_bits);
  const unsigned one = 1U << fraction_bits;
  const unsigned digits = (code & (one - 1)) + (exponent == 0 ? 0 : one);
  const float size =
      std::ldexp(static_cast<float>(digits), std::max(exponent, 1) - bias - static_cast<int>(fraction_bits));
  return code >= 0x80 ? -size : size;
}

float e4m3fn(unsigned code) { return (code & 0x7F) == 0x7F ? NAN : finite_float8(code, 3, 7); }

float e5m2(unsigned code) {
  if ((code & 0x7F) == 0x7C) return code >= 0x80 ? -INFINITY : INFINITY;
  return (code & 0x7F) > 0x7C ? NAN : finite_float8(code, 2, 15);
}

float e4m3fnuz(unsigned code) { return code == 0x80 ? NAN : finite_float8(code, 3, 8); }

float e5m2fnuz(unsigned code) { return code == 0x80 ? NAN : finite_float8(code, 2, 16); }

float e8m0fnu(unsigned code) { return code == 0xFF ? NAN : std::ldexp(1.0F, static_cast<int>(code) - 127); }

template <float (*value_of)(unsigned)>
Array widen_float8(const Array& array) {
  static const std::array<float, 256> values = [] {
    std::array<float, 256> table{};
    for (unsigned code = 0; code < table.size(); ++code) table[code] = value_of(code);
    return table;
  }();
  Array result(DType::f32, array.shape());
  std::ranges::transform(array.as<uint8_t>(), result.as<float>().begin(),
                         [](uint8_t code) { return values[code]; });
  return result;
}

constexpr std::array<ForeignType, 8> types{{
    {"uint16", "U16", "u2", DType::i16, DType::i32, widen_integers<uint16_t, int32_t, DType::i32>},
    {"uint32", "U32", "u4", DType::i32, DType::i64, widen_integers<uint32_t, int64_t, DType::i64>},
    {"uint64", "U64", "u8", DType::i64, DType::i64, [](const Array& array) { return array; }},
    {"float8_e4m3fn", "F8_E4M3", "", DType::u8, DType::f32, widen_float8<e4m3fn>},
    {"float8_e5m2", "F8_E5M2", "", DType::u8, DType::f32, widen_float8<e5m2>},
    {"float8_e4m3fnuz", "F8_E4M3FNUZ", "", DType::u8, DType::f32, widen_float8<e4m3fnuz>},
    {"float8_e5m2fnuz", "F8_E5M2FNUZ", "", DType::u8, DType::f32, widen_float8<e5m2fnuz>},
    {"float8_e8m0fnu", "F8_E8M0", "", DType::u8, DType::f32, widen_float8<e8m0fnu>},
}};

}  // namespace

const ForeignType* find_foreign_type(std::string_view ForeignType::* names, std::string_view name) {
  const auto* found = std::ranges::find(types, name, names);
  return name.empty() || found == types.end() ? nullptr : found;
}

}  // namespace graft::core
