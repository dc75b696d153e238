// Turns a plain class into a table of hooks. A class has no base to derive from: it defines the
// members that it needs, and the hooks of the others stay NULL. abi/components.h says when each runs.
//
// A model:
//   explicit M(const Spec&)                                        options and structure
//   void build(const Builder&)                                     optional: layers
//   void forward(const Context&)
//   Tensor loss(const Context&, const std::vector<Term>&)          optional, like all that follow
//   void sample(const Context&), evaluate(…), summarize(…), after_update(…)
//   double weigh(const Context&)
//   void import_weights(const MapView& foreign, const Map& own)
//   void export_weights(const std::string& network, const MapView& own, const Map& foreign)  (ABI 1.1)
//   void export_archive(const std::string& extension, const MapView& weights, const Map& members)
//   void export_folder(const MapView& own, const Map& foreign, const Map& files)
//   void predict(const Context&, const Map& outputs)
// A loss:
//   static constexpr std::array kinds{GRAFT_SLOT_PAIR}
//   explicit L(const Options&)                                     optional
//   void build(const Builder&)                                     optional
//   Tensor loss(const Context&, const Slot&)
// A source:
//   explicit S(const Options&)                                     optional
//   void open(const Map& data)                                     data.val gets "training.<key>" in it
//   void get(int64_t index, uint64_t seed, const Map& item) const
//   uint32_t content() const                                       optional, like all that follow (ABI 1.1)
//   void list(const Map& listing)
//   void name(int64_t index, const Map& names) const
//
// Optimizers, schedules, transforms, metrics and reporters have a header each.
#pragma once

#include <graft/cpp/autograd.hpp>
#include <graft/cpp/context.hpp>
#include <graft/cpp/setup.hpp>

#include <algorithm>

namespace graft {

/// The fields of a filled slot.
class Slot : public MapView {
 public:
  Slot(const char* kind, const graft_map* fields) : MapView(fields), kind_(kind) {}
  std::string_view kind() const { return kind_; }

 private:
  std::string_view kind_;
};

/// An evaluated term, as a model's loss() sees it.
struct Term {
  std::string name;
  std::string slot;
  double weight;
  Tensor value;     ///< Unweighted.
  MapView options;  ///< Its values for the options declared with Spec::term_options().
};

namespace detail {

template <class T, class Given>
graft_error* create(const Given& given, void** self) {
  return guarded([&] {
    if constexpr (std::constructible_from<T, const Given&>) {
      *self = new T(given);
    } else {
      *self = new T();
    }
  });
}

/// The members that all kinds of table share.
template <class Hooks, class T>
Hooks lifecycle(const char* help) {
  auto hooks = sized<Hooks>();
  hooks.help = help;
  hooks.create = [](graft_setup* setup, void** self) {
    if constexpr (std::same_as<Hooks, graft_model>) {
      return create<T>(Spec(setup), self);
    } else {
      return create<T>(Options(setup, GRAFT_SCOPE_OWN), self);
    }
  };
  hooks.destroy = [](void* self) { delete static_cast<T*>(self); };
  if constexpr (requires { &T::build; }) {
    hooks.build = [](void* self, graft_setup* setup, const graft_map* data) {
      return guarded([&] { static_cast<T*>(self)->build(Builder(setup, data)); });
    };
  }
  return hooks;
}

/// Runs `body(instance, context)` with the layers in the mode that the context asks for.
template <class T, class Body>
graft_error* in_context(void* self, graft_context* context, const Body& body) {
  return guarded([&] {
    const TrainingMode mode(context->training != 0);
    if constexpr (std::invocable<Body, const Context&>) {
      body(Context(context));  // A static member.
    } else {
      std::invoke(body, *static_cast<T*>(self), Context(context));
    }
  });
}

template <class T, auto Member>
graft_error* hook(void* self, graft_context* context) {
  return in_context<T>(self, context, Member);
}

template <class T>
graft_model model_hooks(const char* help) {
  auto hooks = lifecycle<graft_model, T>(help);
  hooks.forward = hook<T, &T::forward>;
  if constexpr (requires { &T::sample; }) hooks.sample = hook<T, &T::sample>;
  if constexpr (requires { &T::evaluate; }) hooks.evaluate = hook<T, &T::evaluate>;
  if constexpr (requires { &T::summarize; }) hooks.summarize = hook<T, &T::summarize>;
  if constexpr (requires { &T::after_update; }) hooks.after_update = hook<T, &T::after_update>;
  if constexpr (requires { &T::loss; }) {
    hooks.loss = [](void* self, graft_context* raw, const graft_term* const* given, size_t count,
                    graft_tensor** total) {
      return in_context<T>(self, raw, [&](T& model, const Context& context) {
        std::vector<Term> terms;
        for (const graft_term* term : std::span(given, count)) {
          terms.push_back(
              {term->name, term->slot, term->weight, Tensor::borrow(term->value), MapView(term->options)});
        }
        *total = model.loss(context, terms).release();
      });
    };
  }
  if constexpr (requires { &T::weigh; }) {
    hooks.weigh = [](void* self, graft_context* raw, double* weight) {
      return in_context<T>(self, raw,
                           [&](T& model, const Context& context) { *weight = model.weigh(context); });
    };
  }
  if constexpr (requires { &T::import_weights; }) {
    hooks.import_weights = [](void* self, const graft_map* foreign, graft_map* own) {
      return guarded([&] { static_cast<T*>(self)->import_weights(MapView(foreign), Map(own)); });
    };
  }
#if GRAFT_ABI_MINOR >= 1
  if constexpr (requires { &T::export_weights; }) {
    hooks.export_weights = [](void* self, const char* network, const graft_map* own, graft_map* foreign) {
      return guarded([&] { static_cast<T*>(self)->export_weights(network, MapView(own), Map(foreign)); });
    };
  }
  if constexpr (requires { &T::export_archive; }) {
    hooks.export_archive = [](void* self, const char* extension, const graft_map* weights,
                              graft_map* members) {
      return guarded(
          [&] { static_cast<T*>(self)->export_archive(extension, MapView(weights), Map(members)); });
    };
  }
  if constexpr (requires { &T::export_folder; }) {
    hooks.export_folder = [](void* self, const graft_map* own, graft_map* foreign, graft_map* files) {
      return guarded([&] { static_cast<T*>(self)->export_folder(MapView(own), Map(foreign), Map(files)); });
    };
  }
  if constexpr (requires(T model, Context context, Map outputs) { model.predict(context, outputs); }) {
    hooks.predict = [](void* self, graft_context* raw, graft_map* outputs) {
      return in_context<T>(self, raw,
                           [&](T& model, const Context& context) { model.predict(context, Map(outputs)); });
    };
  }
#endif
  return hooks;
}

/// T::kinds, ended by NULL.
template <class T>
const char* const* kinds_of() {
  static std::array<const char*, T::kinds.size() + 1> kinds{};
  std::ranges::copy(T::kinds, kinds.begin());
  return kinds.data();
}

template <class T>
graft_loss loss_hooks(const char* help) {
  auto hooks = lifecycle<graft_loss, T>(help);
  hooks.slot_kinds = kinds_of<T>();
  hooks.loss = [](void* self, graft_context* raw, const char* kind, const graft_map* slot,
                  graft_tensor** value) {
    return in_context<T>(self, raw, [&](T& loss, const Context& context) {
      *value = loss.loss(context, Slot(kind, slot)).release();
    });
  };
  return hooks;
}

template <class T>
graft_source source_hooks(const char* help) {
  auto hooks = lifecycle<graft_source, T>(help);
  hooks.open = [](void* self, graft_map* data) {
    return guarded([&] { static_cast<T*>(self)->open(Map(data)); });
  };
  hooks.get = [](void* self, int64_t index, uint64_t seed, graft_map* item) {
    return guarded([&] { static_cast<const T*>(self)->get(index, seed, Map(item)); });
  };
#if GRAFT_ABI_MINOR >= 1
  if constexpr (requires(const T& source) {
                  { source.content() } -> std::same_as<uint32_t>;
                })
    hooks.content = [](void* self) { return static_cast<const T*>(self)->content(); };
  if constexpr (requires(T source, Map listing) { source.list(listing); }) {
    hooks.list = [](void* self, graft_map* listing) {
      return guarded([&] { static_cast<T*>(self)->list(Map(listing)); });
    };
  }
  if constexpr (requires(const T& source, Map names) { source.name(0, names); }) {
    hooks.name = [](void* self, int64_t index, graft_map* names) {
      return guarded([&] { static_cast<const T*>(self)->name(index, Map(names)); });
    };
  }
#endif
  return hooks;
}

}  // namespace detail
}  // namespace graft
