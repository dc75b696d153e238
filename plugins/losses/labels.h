// Reading the slots of the kinds "classification" and "multi_label".
#pragma once

#include "common.h"

namespace losses {

constexpr int64_t ignored_label = -100;  // PyTorch's convention for padding.

inline bool is_multi_label(const graft::Slot& slot) { return slot.kind() == GRAFT_SLOT_MULTI_LABEL; }

inline bool are_numbers(const graft::Slot& slot) {
  return !is_multi_label(slot) && slot["labels"].dtype() == graft::DType::i64;
}

/// The slot's logits, once they are known to fit its labels.
inline graft::Tensor logits_of(const graft::Slot& slot) {
  graft::Tensor logits = field(slot, "logits");
  const graft::Tensor labels = slot["labels"];
  graft::Shape expected = logits.shape();
  if (logits.dim() >= 2 && are_numbers(slot)) expected.erase(expected.begin() + 1);
  if (logits.dim() < 2 || labels.shape() != expected) {
    throw graft::InputError(
        "it needs logits [N, classes, ...] with int64 labels [N, ...] or probabilities like the "
        "logits, but the slot has logits ",
        graft::to_string(logits.shape()), " and labels ", graft::to_string(labels.shape()), '.');
  }
  return logits;
}

/// The same for a softmax, which would learn nothing from one logit.
inline graft::Tensor rival_logits_of(const graft::Slot& slot) {
  graft::Tensor logits = logits_of(slot);
  if (logits.size(1) < 2)
    throw graft::InputError("it needs a logit for each of two or more classes, but has one.");
  return logits;
}

/// Class numbers that can be looked up: 0 stands for those that are ignored.
inline graft::Tensor valid_numbers(const graft::Slot& slot) {
  return slot["labels"].masked_fill(slot["labels"] == ignored_label, 0);
}

/// The labels as float32 in the shape of the logits. Of class numbers and one logit, that is class 1's.
inline graft::Tensor targets_of(const graft::Slot& slot, const graft::Tensor& logits) {
  if (!are_numbers(slot)) return field(slot, "labels");
  const graft::Tensor numbers = valid_numbers(slot).unsqueeze(1);
  return logits.size(1) == 1 ? numbers.to(graft::DType::f32) : zeros_like(logits).scatter(1, numbers, 1);
}

/// The slot's weights in the shape of `like`, with 0 for the labels that are ignored. It may be undefined.
inline graft::Tensor counted_weights(const graft::Slot& slot, const graft::Tensor& like) {
  graft::Tensor weights = weights_of(slot, like);
  if (!are_numbers(slot)) return weights;
  const graft::Tensor counted = (slot["labels"] != ignored_label).to(graft::DType::f32);
  return weights.defined() ? weights * counted : counted;
}

/// The same in the shape of the logits.
inline graft::Tensor weights_of_logits(const graft::Slot& slot, const graft::Tensor& logits) {
  if (is_multi_label(slot)) return weights_of(slot, logits);
  const graft::Tensor weights = counted_weights(slot, logits.select(1, 0));
  return weights.defined() ? weights.unsqueeze(1).expand_as(logits) : weights;
}

/// values [N, classes, ...] times factors [classes or 1].
inline graft::Tensor by_class(const graft::Tensor& values, const graft::Tensor& factors) {
  graft::Shape shape(static_cast<size_t>(values.dim()), 1);
  shape.at(1) = -1;
  return values * factors.view(shape);
}

}  // namespace losses
