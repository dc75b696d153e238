// What a component's constructor and its build() are given.
#pragma once

#include <graft/cpp/options.hpp>
#include <graft/cpp/zip.hpp>

#include <cfloat>

namespace graft {

/// The declarations of a model. See abi/setup.h for what holds when one is left out.
class Spec {
 public:
  explicit Spec(graft_setup* setup) : setup_(setup) {}

  /// The `model` section.
  Options options() const { return {setup_, GRAFT_SCOPE_OWN}; }
  /// The `sample` section.
  Options sample_options() const { return {setup_, GRAFT_SCOPE_SAMPLE}; }
  /// Keys that each loss term may have. The values come with the terms, to Model::loss.
  Options term_options() const { return {setup_, GRAFT_SCOPE_TERM}; }

  void network(const char* name) const { detail::check(host().declare_network(setup_, name)); }
  /// Begins a stage: the phases that follow are updated together.
  void stage(const char* name, int64_t repeat = 1, int64_t every = 1) const {
    const graft_stage stage{sizeof(graft_stage), static_cast<uint32_t>(repeat), name, every};
    detail::check(host().declare_stage(setup_, &stage));
  }
  /// Adds a phase that trains `network`; `flags` are GRAFT_PHASE_* bits.
  void phase(const char* name, const char* network, uint32_t flags = 0) const {
    const graft_phase phase{sizeof(graft_phase), flags, name, network};
    detail::check(host().declare_phase(setup_, &phase));
  }
  /// Adds a slot of a GRAFT_SLOT_* kind, which `phase` fills (by default the first).
  void slot(const char* name, const char* kind, const char* help, const char* phase = nullptr) const {
    const graft_slot slot{sizeof(graft_slot), 0, name, kind, phase, help};
    detail::check(host().declare_slot(setup_, &slot));
  }
  /// A default under `losses` or `optim`, or for `sample.count` or `sample.fit`:
  /// defaults("losses.reconstruction", "{use: l2}").
  void defaults(const std::string& key, const std::string& yaml) const {
    detail::check(host().declare_default(setup_, key.c_str(), yaml.c_str()));
  }
  /// Offers a function to plugins that open this model's checkpoints.
  void method(const char* name, const Function& function) const {
    detail::check(host().declare_method(setup_, name, function.handle()));
  }

 private:
  graft_setup* setup_;
};

/// A place in a network's tree of names, where layers declare their tensors:
/// `scope / "blocks" / 3 / "norm"` gives names such as "blocks.3.norm.weight".
class Scope {
 public:
  Scope(graft_setup* setup, std::string network) : setup_(setup), network_(std::move(network)) {}

  template <class Part>
  Scope operator/(const Part& part) const {
    Scope child = *this;
    child.prefix_ += str(part, '.');
    return child;
  }
  /// The same place, with all parameters below it frozen.
  Scope frozen() const {
    Scope copy = *this;
    copy.role_ = GRAFT_ROLE_FROZEN;
    return copy;
  }
  /// The same place, for parameters that may get no gradient, which `graft check` then passes.
  Scope unused() const { return with_flags(GRAFT_STATE_UNUSED); }
  /// The same place, for parameters whose gradient is by design not the loss's derivative.
  Scope surrogate() const { return with_flags(GRAFT_STATE_SURROGATE); }
  /// The same place, for buffers that gather over one step: never saved, and reset by your after_update().
  Scope transient() const { return with_flags(GRAFT_STATE_TRANSIENT); }
  /// The same place, with GRAFT_STATE_* bits on all tensors below it.
  Scope with_flags(uint64_t flags) const {
    Scope copy = *this;
    copy.flags_ |= flags;
    return copy;
  }
  /// The same place, with the learning rate of all parameters below it multiplied by `factor`. At 0 they
  /// keep their values, but unlike frozen ones still get gradients.
  Scope with_rate_scale(double factor) const {
    Scope copy = *this;
    copy.rate_scale_ *= factor;
    return copy;
  }

  Tensor parameter(const std::string& name, const Tensor& initial) const {
    return declare(name, initial, role_);
  }
  Tensor buffer(const std::string& name, const Tensor& initial) const {
    return declare(name, initial, GRAFT_ROLE_BUFFER);
  }

#if GRAFT_ABI_MINOR >= 1
  /// The same place, for parameters of any floating-point type, which train on a float32 master copy.
  Scope master() const { return with_flags(GRAFT_STATE_MASTER); }
  /// Gives a tensor that parameter() or buffer() has returned one more name.
  void tie(const std::string& name, const Tensor& live) const {
    with_flags(GRAFT_STATE_TIED).declare(name, live, role_);
  }
#endif

 private:
  Tensor declare(const std::string& name, const Tensor& initial, uint32_t role) const {
    const std::string full = prefix_ + name;
    const graft_state state{sizeof(graft_state),
                            role,
                            network_.empty() ? nullptr : network_.c_str(),
                            full.c_str(),
                            initial.handle(),
                            rate_scale_ == 0 ? DBL_MIN : rate_scale_,  // In the struct, 0 means 1.
                            flags_};
    graft_tensor* live = nullptr;
    detail::check(host().declare_state(setup_, &state, &live));
    return Tensor::adopt(live);
  }

  graft_setup* setup_;
  std::string network_;
  std::string prefix_;
  uint32_t role_ = GRAFT_ROLE_PARAMETER;
  double rate_scale_ = 1;
  uint64_t flags_ = 0;
};

/// What build() knows and can do.
class Builder {
 public:
  Builder(graft_setup* setup, const graft_map* data) : setup_(setup), data_(data) {}

  /// The description of the data; abi/components.h lists its keys.
  const MapView& data() const { return data_; }
  /// The shape of one sample's `field`.
  Shape shape(const std::string& field) const {
    if (data_.has("shape." + field)) return data_.integers("shape." + field);
    std::string fields;
    for (const std::string& key : data_.keys()) {
      if (key.starts_with("shape.")) fields += (fields.empty() ? "" : ", ") + key.substr(key.find('.') + 1);
    }
    throw InputError("it needs data with the field '", field, "', but data.train has: ", fields);
  }
  /// The root of a network: by default the first one, or a loss's own.
  Scope network(const std::string& name = "") const { return {setup_, name}; }

  /// The tensors of a weights file, in main memory.
  Map read_weights(const std::string& path) const {
    Map tensors;
    detail::check(host().weights_read(setup_, path.c_str(), tensors.mutable_handle()));
    return tensors;
  }
  /// The same for a file that `graft fetch ENTRY` has brought; if it has not, the error says so.
  Map read_fetched(const std::string& entry, const std::string& file) const {
    return read_weights(str("catalog:", entry, '/', file));
  }
  /// The methods of the frozen model in another run or checkpoint, and as section("data") the description of
  /// its training data. Checkpoints keep a copy of that model, which stands in for `path` from then on.
  Map open_model(const std::string& path) const {
    Map methods;
    detail::check(host().model_open(setup_, path.c_str(), methods.mutable_handle()));
    return methods;
  }

#if GRAFT_ABI_MINOR >= 1
  /// Like open_model(), for a model that is made from the keys of a `model` section and a description of
  /// data. Checkpoints do not keep it. Beside its methods, the text "hash" identifies its weights.
  Map create_model(const MapView& options, const MapView& data) const {
    Map methods;
    detail::check(host().model_create(setup_, options.handle(), data.handle(), methods.mutable_handle()));
    return methods;
  }

  Zip open_zip(const std::string& path) const { return {setup_, path}; }
  /// Keeps a uint8 vector in every checkpoint of the model.
  void keep_file(const std::string& name, const Tensor& bytes) const {
    detail::check(host().file_keep(setup_, name.c_str(), bytes.handle()));
  }
  /// What the checkpoint that is being opened has kept; empty if there is none.
  Map kept_files() const {
    Map files;
    detail::check(host().files_kept(setup_, files.mutable_handle()));
    return files;
  }
#endif

 private:
  graft_setup* setup_;
  MapView data_;
};

}  // namespace graft
