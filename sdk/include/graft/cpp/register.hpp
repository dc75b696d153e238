// The macros that put a class into the plugin, and the entry point that serves them.
#pragma once

#include <graft/cpp/components.hpp>
#include <graft/cpp/metric.hpp>
#include <graft/cpp/optimizer.hpp>
#include <graft/cpp/reporter.hpp>
#include <graft/cpp/schedule.hpp>
#include <graft/cpp/transform.hpp>

namespace graft::detail {

/// One component, in a list that is built while the library loads.
struct Registration {
  static inline const Registration* last = nullptr;

  Registration(const char* its_kind, const char* its_name, const void* its_hooks) noexcept
      : kind(its_kind), name(its_name), hooks(its_hooks), previous(std::exchange(last, this)) {}

  static const void* find(const char* kind, const char* name) {
    for (const Registration* entry = last; entry != nullptr; entry = entry->previous) {
      if (entry->kind == kind && entry->name == name) return entry->hooks;
    }
    return nullptr;
  }

  std::string_view kind;
  std::string_view name;
  const void* hooks;
  const Registration* previous;
};

}  // namespace graft::detail

GRAFT_EXPORT inline __attribute__((used)) const graft_plugin* graft_plugin_entry(const graft_host* host) {
  static const graft_plugin plugin{sizeof(graft_plugin), GRAFT_ABI_MAJOR, GRAFT_ABI_MINOR,
                                   graft::detail::Registration::find};
  graft::detail::host_table = host;
  return &plugin;
}

#define GRAFT_REGISTER(kind, name, Class, help)                                                       \
  static const graft_##kind graft_hooks_##kind##_##name = ::graft::detail::kind##_hooks<Class>(help); \
  static const ::graft::detail::Registration graft_registration_##kind##_##name(                      \
      #kind, #name, &graft_hooks_##kind##_##name);                                                    \
  GRAFT_PROVIDES(kind, name)

/// Each offers `Class` under a config name, written without quotes, with one sentence of help.
#define GRAFT_MODEL(name, Class, help) GRAFT_REGISTER(model, name, Class, help)
#define GRAFT_LOSS(name, Class, help) GRAFT_REGISTER(loss, name, Class, help)
#define GRAFT_SOURCE(name, Class, help) GRAFT_REGISTER(source, name, Class, help)

#if GRAFT_ABI_MINOR >= 1
#define GRAFT_REGISTER_SINCE_1_1 GRAFT_REGISTER
#else
#define GRAFT_REGISTER_SINCE_1_1(kind, name, Class, help) \
  static_assert(false, "the kind " #kind " needs graft_add_plugin(... ABI_MINOR 1)")
#endif

#define GRAFT_OPTIMIZER(name, Class, help) GRAFT_REGISTER_SINCE_1_1(optimizer, name, Class, help)
#define GRAFT_SCHEDULE(name, Class, help) GRAFT_REGISTER_SINCE_1_1(schedule, name, Class, help)
#define GRAFT_TRANSFORM(name, Class, help) GRAFT_REGISTER_SINCE_1_1(transform, name, Class, help)
#define GRAFT_METRIC(name, Class, help) GRAFT_REGISTER_SINCE_1_1(metric, name, Class, help)
#define GRAFT_REPORTER(name, Class, help) GRAFT_REGISTER_SINCE_1_1(reporter, name, Class, help)
