// Each sample's likeliest classes, as text.
#pragma once

#include <graft/cpp/tensor.hpp>

#include <algorithm>
#include <iomanip>

namespace graft {

class Ranking {
 public:
  /// The `count` likeliest of logits [B, classes]; `labels` [B] may be undefined. It waits for the device.
  Ranking(const Tensor& logits, const Tensor& labels, int64_t count, const std::vector<std::string>& names)
      : names_(&names), count_(static_cast<size_t>(std::min(count, logits.size(1)))) {
    const auto [chances, classes] = logits.softmax(1, DType::f32).topk(static_cast<int64_t>(count_));
    chances_ = chances.values<float>();
    classes_ = classes.values<int64_t>();
    if (labels.defined()) labels_ = labels.values<int64_t>();
  }

  /// For programs: a line for each sample, with tabs between its label and each class and probability.
  std::string table() const {
    std::ostringstream out;
    out << std::fixed << std::setprecision(6);
    for (size_t i = 0; i < classes_.size(); ++i) {
      if (i % count_ == 0 && !labels_.empty()) out << name(labels_[i / count_]);
      out << '\t' << name(classes_[i]) << '\t' << chances_[i] << ((i + 1) % count_ == 0 ? "\n" : "");
    }
    return out.str();
  }

  /// For people: each sample's heading, which is `title` if there is one, and a line for each class.
  std::string list(std::string_view title) const {
    std::ostringstream out;
    out << std::fixed << std::setprecision(1);
    for (size_t i = 0; i < classes_.size(); ++i) {
      if (i % count_ == 0) out << heading(title, i / count_) << '\n';
      out << std::setw(7) << 100 * chances_[i] << "%  " << name(classes_[i]) << '\n';
    }
    return out.str();
  }

 private:
  std::string name(int64_t label) const {
    return label >= 0 && label < std::ssize(*names_) ? (*names_)[static_cast<size_t>(label)]
                                                     : std::to_string(label);
  }

  std::string heading(std::string_view title, size_t sample) const {
    std::string text(title);
    if (title.empty() || classes_.size() > count_) text += str(title.empty() ? "" : ", ", "sample ", sample);
    return labels_.empty() ? text : str(text, ", labelled ", name(labels_[sample]));
  }

  const std::vector<std::string>* names_;
  size_t count_;
  std::vector<float> chances_;
  std::vector<int64_t> classes_;
  std::vector<int64_t> labels_;
};

}  // namespace graft
