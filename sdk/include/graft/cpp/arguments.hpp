// The argument types of operators. They are views, made to last for one call.
#pragma once

#include <graft/cpp/host.hpp>

#include <complex>
#include <concepts>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

namespace graft {

class Tensor;

/// Element types.
enum class DType : uint8_t {
  boolean = GRAFT_DTYPE_BOOL,
  u8 = GRAFT_DTYPE_U8,
  i8 = GRAFT_DTYPE_I8,
  i16 = GRAFT_DTYPE_I16,
  i32 = GRAFT_DTYPE_I32,
  i64 = GRAFT_DTYPE_I64,
  f16 = GRAFT_DTYPE_F16,
  bf16 = GRAFT_DTYPE_BF16,
  f32 = GRAFT_DTYPE_F32,
  f64 = GRAFT_DTYPE_F64,
  c64 = GRAFT_DTYPE_C64,
  c128 = GRAFT_DTYPE_C128,
};

/// Where the run computes, or main memory.
enum class Device : uint8_t { run = GRAFT_DEVICE_RUN, cpu = GRAFT_DEVICE_CPU };

/// Memory formats.
enum class Format : uint8_t {
  contiguous = GRAFT_FORMAT_CONTIGUOUS,
  preserve = GRAFT_FORMAT_PRESERVE,
  channels_last = GRAFT_FORMAT_CHANNELS_LAST,
  channels_last_3d = GRAFT_FORMAT_CHANNELS_LAST_3D,
};

using Shape = std::vector<int64_t>;

/// A list argument: `{2, 3}`, a vector, one number that stands for all entries, or std::nullopt.
template <class T>
class List {
 public:
  List(std::nullopt_t /*none*/) : none_(true) {}
  template <std::convertible_to<T> Number>
    requires std::is_arithmetic_v<Number>
  List(Number one) : one_(static_cast<T>(one)), single_(true) {}
  List(std::initializer_list<T> items) : items_(items) {}
  List(const std::vector<T>& items) : items_(items) {}

  bool none() const { return none_; }
  bool single() const { return single_; }
  std::span<const T> items() const { return single_ ? std::span<const T>(&one_, 1) : items_; }
  std::vector<T> vector() const { return {items().begin(), items().end()}; }

 private:
  std::span<const T> items_;
  T one_{};
  bool single_ = false;
  bool none_ = false;
};

using Ints = List<int64_t>;
using Floats = List<double>;

/// A list of tensors: `{a, b}` or a vector. An undefined tensor stands for "none".
class Tensors {
 public:
  Tensors(std::initializer_list<Tensor> items);
  Tensors(const std::vector<Tensor>& items);
  const std::vector<graft_tensor*>& handles() const { return handles_; }

 private:
  std::vector<graft_tensor*> handles_;
};

/// A boolean, integer, real or complex number.
class Scalar {
 public:
  Scalar(bool flag) : value_{GRAFT_VALUE_BOOL, 0, {.integer = flag ? 1 : 0}} {}
  template <std::integral T>
  Scalar(T number) : value_{GRAFT_VALUE_INT, 0, {.integer = static_cast<int64_t>(number)}} {}
  template <std::floating_point T>
  Scalar(T number) : value_{GRAFT_VALUE_FLOAT, 0, {.real = static_cast<double>(number)}} {}
  Scalar(std::complex<double> z) : value_{GRAFT_VALUE_COMPLEX, 0, {.parts = {z.real(), z.imag()}}} {}
  Scalar(const void*) = delete;  // A pointer would pass for a boolean.

  const graft_value& value() const { return value_; }

 private:
  graft_value value_;
};

/// Any argument. `{}` leaves an operator's argument to its default.
struct Arg : graft_value {
  Arg() : graft_value{} {}
  Arg(std::nullopt_t /*none*/) : Arg(GRAFT_VALUE_NONE, 0) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Arg(Number number) : graft_value(Scalar(number).value()) {}
  Arg(const Scalar& number) : graft_value(number.value()) {}
  Arg(const char* text) : graft_value{GRAFT_VALUE_STRING, 0, {.string = text}} {}
  Arg(const std::string& text) : Arg(text.c_str()) {}
  Arg(DType dtype) : Arg(GRAFT_VALUE_DTYPE, static_cast<int64_t>(dtype)) {}
  Arg(Device device) : Arg(GRAFT_VALUE_DEVICE, static_cast<int64_t>(device)) {}
  Arg(Format format) : Arg(GRAFT_VALUE_FORMAT, static_cast<int64_t>(format)) {}
  Arg(const Tensor& tensor);
  Arg(const Tensors& list)
      : graft_value{GRAFT_VALUE_TENSORS, length(list.handles()), {.tensors = list.handles().data()}} {}
  Arg(const Ints& list)
      : graft_value{list.none() ? GRAFT_VALUE_NONE : GRAFT_VALUE_INTS,
                    length(list.items()),
                    {.integers = list.items().data()}} {
    if (list.single()) *this = Arg(list.items()[0]);  // The host repeats it as often as the schema says.
  }
  Arg(const Floats& list)
      : graft_value{list.none() ? GRAFT_VALUE_NONE : GRAFT_VALUE_FLOATS,
                    length(list.items()),
                    {.reals = list.items().data()}} {}
  Arg(const std::vector<int64_t>& list) : Arg(Ints(list)) {}
  Arg(const std::vector<double>& list) : Arg(Floats(list)) {}
  template <class T>
  Arg(const std::optional<T>& maybe) : Arg(maybe ? Arg(*maybe) : Arg(std::nullopt)) {}

 private:
  Arg(uint32_t tag, int64_t code) : graft_value{tag, 0, {.integer = code}} {}
  static uint32_t length(const auto& list) { return static_cast<uint32_t>(list.size()); }
};

}  // namespace graft
