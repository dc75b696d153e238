// Creates, builds and destroys an instance of a component, and calls its hooks.
#pragma once

#include "abi/boundary.h"
#include "abi/setup.h"
#include "plugin/registry.h"

namespace graft::core {

class Instance {
 public:
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  const std::string& name() const { return component_.name; }
  const Component& component() const { return component_; }
  bool is_built() const { return built_; }
  /// Its parameters and buffers, once it is built.
  const std::vector<Variable>& variables() const { return setup_.variables; }
  /// The buffers that last for one step. They are not among the others.
  const std::vector<Variable>& transients() const { return setup_.transients; }

 protected:
  Instance(Component component, const Section& options);
  ~Instance();

  /// Runs a hook. Grad mode and autocast are put back after it, and its error is thrown with the
  /// component's name in front.
  void run(const char* hook, const std::function<graft_error*()>& body) const;
  /// Runs the host's own checks on what a hook did, so that their errors name the component too.
  void check(const char* hook, const std::function<void()>& body) const;
  /// Runs a hook that hands over a loss, and returns that as a float32 scalar.
  Tensor run_for_scalar(const char* hook, const std::function<graft_error*(graft_tensor**)>& body) const;

  void create(graft_error* (*hook)(graft_setup*, void**), void (*destroy)(void*));
  void build(graft_error* (*hook)(void*, graft_setup*, const graft_map*), const Json& data,
             ModelOpener opener);

  template <class Hooks>
  Hooks hooks() const {
    Hooks table{};
    check("its table of hooks", [&] { table = read_sized(static_cast<const Hooks*>(component_.hooks)); });
    return table;
  }

  Component component_;
  graft_setup setup_;
  void* self_ = nullptr;

 private:
  void (*destroy_)(void*) = nullptr;
  bool built_ = false;
};

/// An instance of a kind whose hooks its user calls one by one.
template <class Hooks>
class InstanceOf : public Instance {
 public:
  InstanceOf(Component component, const Section& options)
      : Instance(std::move(component), options), table(hooks<Hooks>()) {
    setup_.structure.networks = {options.key()};
    setup_.takes_lengths = std::is_same_v<Hooks, graft_schedule>;
    create(table.create, table.destroy);
  }

  using Instance::build;
  using Instance::check;

  std::string help() const { return read_string(table.help); }
  const graft_setup& setup() const { return setup_; }

  template <class Hook>
  void require(const char* hook_name, Hook* hook) const {
    check("its table of hooks", [&] { given(hook, hook_name); });
  }

  /// Runs a hook, unless it is NULL, with the instance in front of the arguments.
  template <class Hook, class... Arguments>
  void call(const char* hook_name, Hook* hook, Arguments... arguments) const {
    if (hook != nullptr) run(hook_name, [&] { return hook(self_, arguments...); });
  }

  Hooks table;
};

/// The hook that this thread is in, or "".
std::string_view running_hook();

}  // namespace graft::core
