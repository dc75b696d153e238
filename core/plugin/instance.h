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

/// The hook that this thread is in, or "".
std::string_view running_hook();

}  // namespace graft::core
