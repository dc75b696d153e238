// Which row of the weights belongs to which of the model's classes.
#pragma once

#include "experiment/experiment.h"

namespace graft::core {

/// For each of the model's classes, its row in the weights or -1. It is empty if the rows are to be taken
/// as they come: where the classes are the same, or one side has no names.
std::vector<int64_t> find_class_rows(const Experiment& experiment, const WeightsDescription& weights);

/// The tensors that have a row for each class, by full name, with the axis. They are those that grow when the
/// model is built for one class more, so a model need not declare them.
std::map<std::string, int64_t> find_class_axes(Experiment& experiment);

/// `own`, with the rows that `theirs` has for its classes. Rows past the classes, such as one for "no
/// class", are taken too. It is undefined if the shapes differ in more than the number of classes.
Tensor with_class_rows(const Tensor& own, const Tensor& theirs, int64_t axis,
                       const std::vector<int64_t>& rows, int64_t their_classes);

}  // namespace graft::core
