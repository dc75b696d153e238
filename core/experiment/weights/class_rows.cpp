// Which row of the weights belongs to which of the model's classes.
#include "experiment/weights/fit.h"

namespace graft::core {

std::vector<int64_t> find_class_rows(const Experiment& experiment, const WeightsDescription& weights) {
  const ClassNames own = experiment.data_description().value("classes", ClassNames());
  const ClassNames& theirs = weights.classes;
  if (own.empty() || theirs.empty() || own == theirs || (are_numbered(own) && are_numbered(theirs)))
    return {};
  std::vector<int64_t> rows = find_classes(own, theirs);
  const auto unknown = static_cast<size_t>(std::ranges::count(rows, -1));
  if (unknown > 0 && (are_numbered(own) || are_numbered(theirs))) return {};
  const bool renamed = !experiment.loaded.trains && unknown == own.size() && own.size() == theirs.size() &&
                       !experiment.class_names().empty();
  return renamed ? std::vector<int64_t>() : rows;
}

std::map<std::string, int64_t> find_class_axes(Experiment& experiment) {
  Json data = experiment.data_description();
  data["classes"].push_back("one more class");
  const Section root = experiment.setup.config.root();
  Model larger(experiment.model().component(), root["model"], root["sample"]);
  try {
    larger.build(data, experiment.setup.frozen.opener(Key(0)), experiment.model().kept_files());
  } catch (const InputError&) {
    return {};  // Its options fix the classes, so its rows do not follow the data's.
  }
  std::map<std::string, Shape> shapes;
  for (const Variable& variable : larger.variables())
    shapes[variable.full_name()] = variable.tensor.sizes().vec();
  std::map<std::string, int64_t> axes;
  for (const Variable& variable : experiment.model().variables()) {
    for (int64_t axis = 0; axis < variable.tensor.dim(); ++axis) {
      Shape grown = variable.tensor.sizes().vec();
      ++grown[static_cast<size_t>(axis)];
      if (shapes[variable.full_name()] == grown) axes[variable.full_name()] = axis;
    }
  }
  return axes;
}

Tensor with_class_rows(const Tensor& own, const Tensor& theirs, int64_t axis,
                       const std::vector<int64_t>& rows, int64_t their_classes) {
  const int64_t further = own.size(axis) - std::ssize(rows);
  Shape expected = own.sizes().vec();
  expected[static_cast<size_t>(axis)] = their_classes + further;
  if (further < 0 || theirs.sizes() != expected) return {};
  Tensor result = own.detach().cpu().clone();
  for (int64_t place = 0; const int64_t row : rows) {
    if (row >= 0) result.select(axis, place).copy_(theirs.select(axis, row));
    ++place;
  }
  result.narrow(axis, std::ssize(rows), further).copy_(theirs.narrow(axis, their_classes, further));
  return result;
}

}  // namespace graft::core
