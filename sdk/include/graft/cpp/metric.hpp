// A metric as a plain class. abi/metric.h has the rules. Since ABI 1.1.
//
//   static constexpr std::array kinds{GRAFT_SLOT_PAIR}
//   explicit M(const Options&)                                     optional
//   void build(const Builder&)                                     optional
//   void update(const Context&, const Slot& input, const Totals&) const
//   void compute(const Context&) const                             the totals are context.batch()
#pragma once

#include <graft/cpp/components.hpp>

#if GRAFT_ABI_MINOR >= 1

namespace graft {

/// What one batch contributes to a metric.
class Totals {
 public:
  Totals(graft_map* sums, graft_map* rows) : sums_(sums), rows_(rows) {}

  /// The host adds it to those of the other batches, in float64.
  void add(const std::string& name, const Tensor& sum) const { sums_.set(name, sum); }
  /// The host joins it to those of the other batches, along the first axis.
  void append(const std::string& name, const Tensor& rows) const { rows_.set(name, rows); }

 private:
  Map sums_;
  Map rows_;
};

namespace detail {

template <class T>
graft_metric metric_hooks(const char* help) {
  auto hooks = lifecycle<graft_metric, T>(help);
  hooks.input_kinds = kinds_of<T>();
  hooks.update = [](void* self, graft_context* raw, const char* kind, const graft_map* input, graft_map* sums,
                    graft_map* rows) {
    return in_context<T>(self, raw, [&](const T& metric, const Context& context) {
      metric.update(context, Slot(kind, input), Totals(sums, rows));
    });
  };
  hooks.compute = hook<T, &T::compute>;
  return hooks;
}

}  // namespace detail

}  // namespace graft

#endif
