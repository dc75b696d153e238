// Targets that are class numbers, some of which count for nothing.
#pragma once

#include "tasks/task.h"

namespace exported {

/// The label that the classification losses pass over.
inline constexpr int64_t ignored_label = -100;

class Labels {
 public:
  /// Reads model.target and model.ignore_index.
  Labels(const graft::Options& options, const std::string& usual_field, int64_t usual_ignored,
         const char* help);

  const std::string& field() const { return field_; }
  Tensor raw(const MapView& batch) const { return field_of(batch, field_, "model.target"); }
  /// int64, with `ignored_label` for those that are ignored and for padding.
  Tensor operator()(const MapView& batch) const;
  /// How many of those count. One that is no class is an InputError. It reads the values.
  double count(const Tensor& labels, int64_t classes) const;

 private:
  std::string field_;
  int64_t ignore_index_;
};

/// The options that decide the classes of a head.
class Classes {
 public:
  explicit Classes(const graft::Options& options);

  /// Asks for them. Where the config is silent, those of the data decide if `labels` are what they number.
  void demand(const MapView& data, const Labels& labels, Demands& demands, bool multi_label = false);
  const std::vector<std::string>& names() const { return names_; }

 private:
  int64_t count_;
  std::vector<std::string> names_;
  bool new_head_;
};

/// Declares the slot `classification`, with cross-entropy on it.
void declare_classification(const graft::Spec& spec, const char* help);

/// Fills that slot. A single logit is that of class 1 against class 0, which is a multi-label slot of one
/// class.
void fill_classification(const Context& context, const Tensor& logits, const Tensor& labels);

/// How many classes the network tells apart.
inline int64_t class_count(const Network& network) { return std::max<int64_t>(network.classes(), 2); }

/// Logits [N, class_count, ...] with the same probabilities as the network's.
Tensor logit_for_each_class(const Tensor& logits);

/// The share of the labels that count for which `hits` is true.
Tensor hit_rate(const Tensor& hits, const Tensor& labels);

}  // namespace exported
