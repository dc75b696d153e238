// Tensors and operators.
#pragma once

#include <graft/cpp/arguments.hpp>

#include <array>
#include <utility>

namespace graft {

/// An operator, resolved by name. Those in operators.txt have typed functions; for any other:
///   static const Op op("aten::special_ndtri");
///   Tensor y = op.tensor({x});
class Op {
 public:
  using Args = std::initializer_list<Arg>;

  explicit Op(const char* name) { detail::check(host().op_find(name, &op_)); }

  /// Calls an operator whose result is a tensor.
  Tensor tensor(Args args) const;
  /// Calls an operator whose results are N tensors.
  template <size_t N>
  std::array<Tensor, N> tensors(Args args) const;
  /// Calls an operator whose result is a list of tensors.
  std::vector<Tensor> list(Args args) const;
  /// Calls an operator whose result is a number or a boolean.
  graft_value number(Args args) const { return call<1>(args)[0]; }
  /// Calls an operator for its effect alone.
  void run(Args args) const { call<0>(args); }

  const graft_op* handle() const { return op_; }

 private:
  template <size_t N>
  std::array<graft_value, N> call(Args args) const {
    static_assert(sizeof(Arg) == sizeof(graft_value));
    std::array<graft_value, N> results{};
    detail::check(host().op_call(op_, args.begin(), args.size(), results.data(), N));
    return results;
  }

  const graft_op* op_ = nullptr;
};

/// A shared reference to a tensor in the host, with PyTorch's methods. The default is undefined,
/// which operators take as "none".
class Tensor {
 public:
  // The methods' default arguments need a constructor with a body.
  // NOLINTNEXTLINE(modernize-use-equals-default)
  Tensor() noexcept {}
  Tensor(const Tensor& other) : handle_(other.handle_) {
    if (defined()) host().tensor_retain(handle_);
  }
  Tensor(Tensor&& other) noexcept : handle_(other.release()) {}
  Tensor& operator=(Tensor other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Tensor() {
    if (defined()) host().tensor_release(handle_);
  }

  /// Takes over a reference.
  static Tensor adopt(graft_tensor* handle) {
    Tensor tensor;
    tensor.handle_ = handle;
    return tensor;
  }
  /// Adds a reference to a borrowed handle.
  static Tensor borrow(graft_tensor* handle) {
    host().tensor_retain(handle);
    return adopt(handle);
  }
  /// Copies float, double, int64_t or uint8_t values to the run's device, as a vector by default.
  template <class T>
  static Tensor from(const std::vector<T>& values, Ints shape = -1) {
    const auto count = static_cast<int64_t>(values.size());
    graft_tensor* handle = nullptr;
    detail::check(
        host().tensor_from_memory(static_cast<uint32_t>(dtype_of<T>()), &count, 1, values.data(), &handle));
    return adopt(handle).view(shape);
  }

  graft_tensor* handle() const { return handle_; }
  /// Hands the reference to the caller.
  graft_tensor* release() { return std::exchange(handle_, nullptr); }
  bool defined() const { return handle_ != nullptr; }

  DType dtype() const { return static_cast<DType>(describe().dtype); }
  bool requires_grad() const { return describe().requires_grad != 0; }
  int64_t dim() const { return describe().rank; }
  Shape shape() const {
    const graft_tensor_info info = describe();
    return {info.shape, info.shape + info.rank};
  }
  /// The length of an axis; negative ones count from the end.
  int64_t size(int64_t axis) const {
    const graft_tensor_info info = describe();
    const int64_t rank = info.rank;
    if (axis < -rank || axis >= rank) throw Error(str("size(", axis, ") of a tensor of rank ", rank));
    return info.shape[axis < 0 ? axis + rank : axis];
  }
  int64_t numel() const {
    const graft_tensor_info info = describe();
    int64_t count = 1;
    for (const int64_t length : std::span(info.shape, info.rank)) count *= length;
    return count;
  }

  /// The same values in another type.
  Tensor to(DType type) const {
    static const Op op("aten::to.dtype");
    return op.tensor({*this, type});
  }
  /// The same values on a device.
  Tensor to(Device device) const {
    static const Op op("aten::to.device");
    return op.tensor({*this, device, dtype()});
  }
  /// The entry at `index` of the first axis.
  Tensor operator[](int64_t index) const { return select(0, index); }

  /// Copies the elements out in row-major order. This waits for the device: keep it out of steps.
  template <class T>
  std::vector<T> values() const {
    const Tensor local = detach().to(Device::cpu).to(dtype_of<T>()).contiguous();
    const T* first = static_cast<const T*>(local.describe().data);
    return {first, first + local.numel()};
  }
  /// The only element. This waits for the device: keep it out of steps.
  template <class T = double>
  T item() const {
    return view({}).template values<T>().front();
  }

#include <graft/generated/methods.inc>

 private:
  template <class T>
  static constexpr DType dtype_of() {
    if constexpr (std::same_as<T, float>) {
      return DType::f32;
    } else if constexpr (std::same_as<T, double>) {
      return DType::f64;
    } else if constexpr (std::same_as<T, uint8_t>) {
      return DType::u8;
    } else {
      static_assert(std::same_as<T, int64_t>, "use float, double, int64_t or uint8_t");
      return DType::i64;
    }
  }

  graft_tensor_info describe() const {
    auto info = detail::sized<graft_tensor_info>();
    detail::check(host().tensor_describe(handle_, &info));
    return info;
  }

  graft_tensor* handle_ = nullptr;
};

inline Arg::Arg(const Tensor& tensor) : graft_value{GRAFT_VALUE_TENSOR, 0, {.tensor = tensor.handle()}} {}

inline Tensors::Tensors(std::initializer_list<Tensor> items) {
  for (const Tensor& item : items) handles_.push_back(item.handle());
}

inline Tensors::Tensors(const std::vector<Tensor>& items) {
  for (const Tensor& item : items) handles_.push_back(item.handle());
}

inline Tensor Op::tensor(Args args) const { return std::move(tensors<1>(args)[0]); }

template <size_t N>
std::array<Tensor, N> Op::tensors(Args args) const {
  std::array<Tensor, N> tensors;
  const auto results = call<N>(args);
  for (size_t i = 0; i < N; ++i) {
    if (results[i].kind != GRAFT_VALUE_TENSOR) throw Error("the operator's result is not a tensor");
    tensors[i] = Tensor::adopt(results[i].as.tensor);
  }
  return tensors;
}

inline std::vector<Tensor> Op::list(Args args) const {
  const graft_value result = call<1>(args)[0];
  if (result.kind != GRAFT_VALUE_TENSORS) throw Error("the operator's result is not a list of tensors");
  std::vector<Tensor> tensors;
  for (graft_tensor* handle : std::span(result.as.tensors, result.count))
    tensors.push_back(Tensor::adopt(handle));
  return tensors;
}

#include <graft/generated/functions.inc>

/// Without this overload, `empty(shape)` would find std::empty.
template <std::same_as<int64_t> T>
Tensor empty(const std::vector<T>& shape) {
  return empty(Ints(shape), std::nullopt);
}

inline Tensor operator-(const Tensor& a) { return neg(a); }
inline Tensor operator~(const Tensor& a) { return bitwise_not(a); }
inline Tensor operator&(const Tensor& a, const Tensor& b) { return bitwise_and(a, b); }
inline Tensor operator|(const Tensor& a, const Tensor& b) { return bitwise_or(a, b); }
inline Tensor operator+(Scalar a, const Tensor& b) { return add(b, a); }
inline Tensor operator-(Scalar a, const Tensor& b) { return rsub(b, a); }
inline Tensor operator*(Scalar a, const Tensor& b) { return mul(b, a); }
inline Tensor operator/(Scalar a, const Tensor& b) { return mul(reciprocal(b), a); }

#define GRAFT_BINARY_OPERATOR(symbol, function)                                              \
  inline Tensor operator symbol(const Tensor& a, const Tensor& b) { return function(a, b); } \
  inline Tensor operator symbol(const Tensor& a, Scalar b) { return function(a, b); }
GRAFT_BINARY_OPERATOR(+, add)
GRAFT_BINARY_OPERATOR(-, sub)
GRAFT_BINARY_OPERATOR(*, mul)
GRAFT_BINARY_OPERATOR(/, div)
GRAFT_BINARY_OPERATOR(%, remainder)
GRAFT_BINARY_OPERATOR(<, lt)
GRAFT_BINARY_OPERATOR(<=, le)
GRAFT_BINARY_OPERATOR(>, gt)
GRAFT_BINARY_OPERATOR(>=, ge)
GRAFT_BINARY_OPERATOR(==, eq)
GRAFT_BINARY_OPERATOR(!=, ne)
#undef GRAFT_BINARY_OPERATOR

/// A shape as "[2, 3]", for messages.
inline std::string to_string(const Shape& shape) {
  std::string text;
  for (const int64_t length : shape) text += (text.empty() ? "" : ", ") + std::to_string(length);
  return "[" + text + "]";
}

}  // namespace graft
