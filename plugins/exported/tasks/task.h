// A task says what the graph's output means: its slot, its metrics, and what to show of it.
#pragma once

#include "model/network.h"

namespace exported {

using graft::Context;
using graft::MapView;

class Task {
 public:
  /// `usual_inputs` are the default of model.inputs.
  Task(const graft::Spec& spec, const std::vector<std::string>& usual_inputs);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  virtual void build(const graft::Builder& builder) = 0;
  virtual void forward(const Context& context) const = 0;
  virtual void sample(const Context& context) const = 0;
  virtual void summarize(const Context& /*context*/) const {}
  /// By default an InputError.
  virtual void predict(const Context& context, const graft::Map& outputs) const;
  /// What a micro-batch's loss is a mean over.
  virtual double weigh(const Context& context) const { return static_cast<double>(context.batch_size()); }

  const Network& network() const { return network_; }

 protected:
  /// With the labels and shapes of the fields in model.inputs.
  Demands demands_on(const graft::Builder& builder) const;
  /// Those fields of a batch.
  std::vector<Tensor> inputs_of(const MapView& batch) const;

  Network network_;
  std::vector<std::string> fields_;
};

/// A field that the option `key` names.
Tensor field_of(const MapView& batch, const std::string& name, const char* key);

/// Whether it is [N, 1 or 3, H, W].
bool is_picture(const Tensor& tensor);

std::unique_ptr<Task> make_own_loss(const graft::Spec& spec);
std::unique_ptr<Task> make_classification(const graft::Spec& spec);
std::unique_ptr<Task> make_segmentation(const graft::Spec& spec);
std::unique_ptr<Task> make_regression(const graft::Spec& spec);
std::unique_ptr<Task> make_causal_lm(const graft::Spec& spec);
std::unique_ptr<Task> make_diffusion(const graft::Spec& spec);

}  // namespace exported
