#include "tasks/task.h"

namespace exported {

Task::Task(const graft::Spec& spec, const std::vector<std::string>& usual_inputs)
    : network_(spec.options()),
      fields_(spec.options().texts(
          "inputs", str("The fields of a batch, in the order of the graph's inputs",
                        usual_inputs.empty() ? "." : str("; by default [", listed(usual_inputs), "]."))
                        .c_str())) {
  if (fields_.empty()) fields_ = usual_inputs;
}

void Task::predict(const Context& /*context*/, const graft::Map& /*outputs*/) const {
  throw InputError(
      "this model.task has no prediction for each input, as classification, segmentation and regression "
      "have; "
      "use `graft sample` or `graft eval`.");
}

Demands Task::demands_on(const graft::Builder& builder) const {
  if (fields_.empty())
    throw InputError("model.inputs must name the fields of the data that the graph takes, such as [x, y].");
  Demands demands;
  for (const std::string& field : fields_) {
    // The lengths of a field whose samples vary come with each batch, and are not described.
    const bool is_length = field.ends_with("_length") && !builder.data().has("shape." + field);
    try {
      demands.shapes.push_back(is_length ? Shape() : builder.shape(field));
    } catch (const graft::Error& error) {
      throw InputError(error.what(), ". Name the graph's inputs in model.inputs.");
    }
    demands.shapes.back().insert(demands.shapes.back().begin(), -1);
    demands.labels.push_back(str("the field '", field, "'"));
  }
  return demands;
}

std::vector<Tensor> Task::inputs_of(const MapView& batch) const {
  std::vector<Tensor> inputs;
  inputs.reserve(fields_.size());
  for (const std::string& field : fields_) inputs.push_back(field_of(batch, field, "model.inputs"));
  return inputs;
}

Tensor field_of(const MapView& batch, const std::string& name, const char* key) {
  if (!batch.has(name))
    throw InputError(key, " names the field '", name, "', but the batch has: ", listed(batch.keys()), '.');
  return batch[name];
}

bool is_picture(const Tensor& tensor) {
  return tensor.dim() == 4 && (tensor.size(1) == 1 || tensor.size(1) == 3);
}

}  // namespace exported
