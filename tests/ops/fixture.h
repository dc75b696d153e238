// Seeded property tests of plugins/cpu_kernels. To test another operator, draw its arguments, hand them to
// `agrees`, and check with `took` that its kernel did the work, and with `cases_of` which algorithm it chose.
#pragma once

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/autograd.h>

#include <atomic>
#include <random>

#include "abi/handles.h"
#include "ops/fused.h"
#include "plugin/kernel.h"
#include "runtime/modes.h"
#include "support/support.h"

namespace graft::core {

using at::Tensor;
using Tensors = std::vector<Tensor>;
using Function = std::function<Tensor(const Tensors&)>;

/// graft::NAME, called as a plugin would call it. Undefined tensors stand for None.
inline Tensor call_fused(const std::string& name, torch::jit::Stack arguments) {
  define_fused_operators();
  for (c10::IValue& argument : arguments) {
    if (argument.isTensor() && !argument.toTensor().defined()) argument = c10::IValue();
  }
  c10::Dispatcher::singleton().findSchemaOrThrow(("graft::" + name).c_str(), "").callBoxed(arguments);
  return arguments[0].toTensor();
}

inline Tensor channels_last(const Tensor& x) { return x.movedim(1, -1).contiguous().movedim(-1, 1); }

/// That of the parameters and statistics which go with this input.
inline at::ScalarType wide_type(const Tensor& x) { return c10::promoteTypes(x.scalar_type(), at::kFloat); }

/// Whether all the kernels take bfloat16 here.
inline bool kernels_take_bf16() {
#ifdef __x86_64__
  return at::get_cpu_capability() == "AVX512" && __builtin_cpu_supports("avx512bf16") &&
         !__builtin_cpu_supports("amx-bf16");
#else
  return false;
#endif
}

class KernelTest : public ::testing::Test {
 protected:
  KernelTest() {
    at::manual_seed(1);
    Registry registry({build_dir() / "lib/graft/plugins"});
    for (graft_replacement replacement : replacements_of(registry.load("kernel", "cpu_kernels"))) {
      Counter& counter = counters_[replacement.op];
      counter.kernel = replacement;
      replacement.state = &counter;
      replacement.run = Counter::run;
      counted_.push_back(replacement);
    }
  }
  void TearDown() override { use_replacements({}); }

  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_() % static_cast<uint64_t>(most - least + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }

  /// At times undefined.
  Tensor perhaps(const Tensor& tensor) { return one_in(3) ? Tensor() : tensor; }

  /// Normal values, at times transposed, channels-last or with gaps.
  Tensor any_layout(const std::vector<int64_t>& shape) {
    Tensor plain = at::randn(shape);
    if (shape.empty()) return plain;
    if (one_in(8)) return at::stack({plain, plain}, -1).select(-1, 0);
    if (one_in(8)) return at::cat({plain, plain}, -1).narrow(-1, 1, shape.back());
    if (plain.dim() == 4 && one_in(4)) return plain.contiguous(at::MemoryFormat::ChannelsLast);
    return plain.dim() > 1 && one_in(plain.dim() == 2 ? 2 : 8) ? plain.mT().contiguous().mT() : plain;
  }

  /// The result and its gradients are within 1e-5 of float64's, repeat bit for bit, and the result has
  /// the strides that LibTorch gives it, unless they are `free`.
  enum class Strides : uint8_t { libtorchs, free };
  void agrees(const Function& function, const Tensors& inputs, Strides strides = Strides::libtorchs) {
    at::set_num_threads(threads_ > 0 ? threads_ : any_thread_count());
    use_replacements({});
    const Tensor theirs = function(inputs);
    const Tensor cotangent = any_layout(theirs.sizes().vec());
    const Tensors exact = with_gradients(function, inputs, cotangent, at::kDouble);
    switch_on();
    const Tensors ours =
        noting_algorithms([&] { return with_gradients(function, inputs, cotangent, at::kFloat); });
    const Tensors again = with_gradients(function, inputs, cotangent, at::kFloat);
    compare(ours, again, exact, cotangent, 1e-5);
    for (int64_t axis = 0; strides == Strides::libtorchs && axis < theirs.dim(); ++axis)
      EXPECT_TRUE(theirs.size(axis) == 1 || ours[0].stride(axis) == theirs.stride(axis)) << "axis " << axis;
    replaced += ours[0].equal(theirs) ? 0 : 1;
    if (narrow_places_) agrees_in_bf16(function, inputs, cotangent, *narrow_places_);
  }

  /// From now on, `agrees` repeats its calls under autocast, where the processor allows. The inputs at
  /// these places are then mostly bfloat16. Each rounding on the way to a result adds an error of up to 2⁻⁹.
  void also_in_bf16(std::vector<size_t> places, int roundings = 2) {
    if (kernels_take_bf16()) narrow_places_ = std::move(places);
    narrow_tolerance_ = roundings / 512.0;
  }
  void only_in_float32() { narrow_places_.reset(); }

  /// From now on, `agrees` takes so many instead of a random number.
  void use_threads(int count) { threads_ = count; }

  void switch_on() const { use_replacements(counted_); }

  /// How many calls of the operator its kernel has accepted.
  int64_t taken(const std::string& op) { return counters_[op].plain.taken; }
  int64_t taken_in_bf16(const std::string& op) { return counters_[op].narrow.taken; }

  /// Whether the kernel of each operator has accepted some calls, and at least this share of them. A declined
  /// call goes to LibTorch, whose right result says nothing about the kernel.
  ::testing::AssertionResult took(double share, const std::vector<std::string>& ops) {
    for (const std::string& op : ops) {
      for (const Calls* calls : {&counters_[op].plain, &counters_[op].narrow}) {
        const bool is_narrow = calls == &counters_[op].narrow;
        if (is_narrow && !narrow_places_) continue;
        if (calls->taken == 0 ||
            static_cast<double>(calls->taken) < share * static_cast<double>(calls->offered)) {
          return ::testing::AssertionFailure() << op << " took " << calls->taken << " of " << calls->offered
                                               << (is_narrow ? " calls in bf16" : " calls");
        }
      }
    }
    return ::testing::AssertionSuccess();
  }

  /// In how many calls of `agrees` the algorithm of this name has run, in float32.
  int cases_of(const std::string& algorithm) { return cases_["cpu_kernels::" + algorithm]; }

  /// How often a result had other bits than LibTorch's.
  int replaced = 0;

 private:
  struct Calls {
    std::atomic<int64_t> offered = 0;
    std::atomic<int64_t> taken = 0;
  };

  /// Stands between the host and a kernel.
  struct Counter {
    static graft_error* run(const void* state, const graft_value* args, size_t arg_count,
                            graft_tensor** results, size_t result_count, uint32_t* accepted) {
      const auto& self = *static_cast<const Counter*>(state);
      graft_error* error =
          self.kernel.run(self.kernel.state, args, arg_count, results, result_count, accepted);
      // Under autocast, a call of ATen's that has stayed in float32 says nothing about bfloat16.
      if (in_bf16 && std::string_view(self.kernel.op).starts_with("aten::") &&
          borrow(args[0].as.tensor).scalar_type() != at::kBFloat16)
        return error;
      Calls& calls = in_bf16 ? self.narrow : self.plain;
      ++calls.offered;
      calls.taken += *accepted;
      return error;
    }

    graft_replacement kernel{};
    mutable Calls plain;
    mutable Calls narrow;
    static inline bool in_bf16 = false;
  };

  /// They show as they would in a profile.
  Tensors noting_algorithms(const std::function<Tensors()>& body) {
    thread_local std::set<std::string> names;
    const auto note = [](const at::RecordFunction& call) {
      names.insert(call.name());
      return std::unique_ptr<at::ObserverContext>();
    };
    const at::CallbackHandle observer = at::addThreadLocalCallback(at::RecordFunctionCallback(note));
    const auto stop = c10::make_scope_exit([&] { at::removeCallback(observer); });
    names.clear();
    Tensors result = body();
    for (const std::string& name : names) ++cases_[name];
    return result;
  }

  int any_thread_count() {
    return one_in(3) ? static_cast<int>(between(2, 5) * (++shared_ % 4 == 0 ? 5 : 1)) : 1;
  }

  static void compare(const Tensors& ours, const Tensors& again, const Tensors& exact,
                      const Tensor& cotangent, double tolerance) {
    for (size_t i = 0; i < ours.size(); ++i) {
      ASSERT_EQ(ours[i].sizes(), exact[i].sizes());
      // A few sums can cancel by chance, so those are held to the size of their terms. A true zero is
      // one in float64 only up to rounding.
      const double least = exact[i].numel() < 4 ? cotangent.norm().item<double>() : 1e-8;
      EXPECT_LE(ours[i].sub(exact[i]).norm().item<double>(),
                tolerance * std::max(exact[i].norm().item<double>(), least))
          << "result " << i;
      EXPECT_TRUE(ours[i].equal(again[i])) << "result " << i;
    }
  }

  /// All values are first rounded, so that only the kernels' own errors count. The result must have the type
  /// that autocast gives it.
  void agrees_in_bf16(const Function& function, Tensors inputs, const Tensor& exact_cotangent,
                      const std::vector<size_t>& places) {
    SCOPED_TRACE("in bf16");
    const auto rounded = [](const Tensor& x, at::ScalarType type) {
      return at::empty_strided(x.sizes(), x.strides(), type).copy_(x.detach().to(at::kBFloat16));
    };
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool is_narrow = std::ranges::count(places, i) > 0 && !one_in(5);
      if (inputs[i].defined()) inputs[i] = rounded(inputs[i], is_narrow ? at::kBFloat16 : at::kFloat);
    }
    const auto mixed = [&](const Tensors& t) {
      const PrecisionScope autocast({.type = at::kBFloat16});
      return function(t);
    };
    // LibTorch's own convolution crashes on some geometries in bfloat16.
    use_replacements({counters_["aten::convolution"].kernel});
    const Tensor cotangent = rounded(exact_cotangent, mixed(inputs).scalar_type());
    use_replacements({});
    const Tensors exact = with_gradients(function, inputs, cotangent, at::kDouble);
    switch_on();
    const ScopedValue counted(Counter::in_bf16, true);
    const Tensors ours = with_gradients(mixed, inputs, cotangent, std::nullopt);
    EXPECT_EQ(ours[0].scalar_type(), cotangent.scalar_type());
    compare(ours, with_gradients(mixed, inputs, cotangent, std::nullopt), exact, cotangent,
            narrow_tolerance_);
  }

  static Tensors with_gradients(const Function& function, Tensors inputs, const Tensor& cotangent,
                                std::optional<at::ScalarType> type) {
    Tensors present;
    for (Tensor& input : inputs) {
      if (input.defined())
        present.push_back(input = input.to(type.value_or(input.scalar_type())).detach().requires_grad_());
    }
    const Tensor result = function(inputs);
    Tensors all = torch::autograd::grad({result}, present, {cotangent.to(result.scalar_type())});
    all.insert(all.begin(), result.detach());
    return all;
  }

  std::optional<std::vector<size_t>> narrow_places_;
  double narrow_tolerance_ = 0;
  int threads_ = 0;
  int shared_ = 0;  ///< Calls on several threads. Every fourth gets many.
  std::map<std::string, Counter> counters_;
  std::map<std::string, int> cases_;
  std::vector<graft_replacement> counted_;
  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed): the tests must repeat.
};

}  // namespace graft::core
