// Fitting a file's tensors to a model's variables.
#pragma once

#include "experiment/experiment.h"
#include "weights/weights.h"

namespace graft::core {

/// Of each network that a file has, every tensor must fit and none be left over, but for what this allows.
struct WeightPolicy {
  std::string network;  ///< Load only this one; "" means all that the file has.
  std::vector<std::string>
      skip;               ///< Patterns of tensors that may be left over, and that `fresh` leaves alone.
  bool fresh = false;     ///< For a new run: what the model expects to be new or dropped may be.
  bool averaged = false;  ///< Take the file's moving average, if it has one.
};

/// Finds each network in the file, under whatever prefix wrappers and savers have given it, and returns
/// those that it has found.
std::set<std::string> load_weights(Experiment& experiment, const Weights& weights,
                                   const WeightsDescription& description, const WeightPolicy& policy = {});

/// Copies a checkpoint's tensors into the variables of the same names. If the model's do not fit,
/// nothing is copied, and the result says how they differ. A loss's state is taken where it fits.
std::string restore_variables(const Experiment& experiment, const Arrays& saved);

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
