// Each sample's likeliest classes, as text.
#pragma once

#include <graft/cpp/tensor.hpp>

#include <algorithm>
#include <iomanip>

namespace graft {

class Ranking {
 public:
  /// The `count` likeliest of logits [B, classes]; `labels` [B] may be undefined. It waits for the device.
  Ranking(const Tensor& logits, const Tensor& labels, int64_t count, const std::vector<std::string>& names) {
    const auto [chances, classes] = logits.softmax(1, DType::f32).topk(std::min(count, logits.size(1)));
    add_samples(chances, classes, names);
    if (!labels.defined()) return;
    const std::vector<int64_t> numbers = labels.values<int64_t>();
    for (size_t i = 0; i < samples_.size(); ++i) samples_[i].labels = name(numbers.at(i), names);
  }

  /// The same where each class has a probability of its own. `labels` are [B, classes], and those that apply
  /// are joined by semicolons.
  static Ranking multi_label(const Tensor& logits, const Tensor& labels, int64_t count,
                             const std::vector<std::string>& names) {
    Ranking ranking;
    const auto [best, classes] = logits.to(DType::f32).topk(std::min(count, logits.size(1)));
    ranking.add_samples(sigmoid(best), classes, names);
    if (!labels.defined() || labels.dim() != 2) return ranking;
    const std::vector<int64_t> places = nonzero(labels >= 0.5).values<int64_t>();
    for (size_t i = 0; i < places.size(); i += 2) {
      std::string& text = ranking.samples_[static_cast<size_t>(places[i])].labels;
      text += (text.empty() ? "" : ";") + name(places[i + 1], names);
    }
    return ranking;
  }

  /// For programs: a line for each sample, with tabs between its label and each class and probability.
  std::string table() const {
    std::ostringstream out;
    out << std::fixed << std::setprecision(6);
    for (const Sample& sample : samples_) {
      out << sample.labels;
      for (const auto& [label, chance] : sample.likeliest) out << '\t' << label << '\t' << chance;
      out << '\n';
    }
    return out.str();
  }

  /// For people: each sample's heading, which is `title` if there is one, and a line for each class. Samples
  /// are numbered from `first`, for which ABI 1.1 has Context::first_sample().
  std::string list(std::string_view title, int64_t first = 0) const {
    std::ostringstream out;
    out << std::fixed << std::setprecision(1);
    for (int64_t number = first; const Sample& sample : samples_) {
      out << title;
      if (title.empty() || samples_.size() > 1) out << (title.empty() ? "" : ", ") << "sample " << number++;
      out << (sample.labels.empty() ? "" : ", labelled ") << sample.labels << '\n';
      for (const auto& [label, chance] : sample.likeliest)
        out << std::setw(7) << 100 * chance << "%  " << label << '\n';
    }
    return out.str();
  }

 private:
  struct Sample {
    std::string labels;
    std::vector<std::pair<std::string, float>> likeliest;
  };

  Ranking() = default;

  static std::string name(int64_t label, const std::vector<std::string>& names) {
    return label >= 0 && label < std::ssize(names) ? names[static_cast<size_t>(label)]
                                                   : std::to_string(label);
  }

  /// Both are [B, count].
  void add_samples(const Tensor& chances, const Tensor& classes, const std::vector<std::string>& names) {
    samples_.resize(static_cast<size_t>(classes.size(0)));
    const auto count = static_cast<size_t>(classes.size(1));
    const std::vector<float> values = chances.values<float>();
    for (size_t i = 0; const int64_t label : classes.values<int64_t>()) {
      samples_[i / count].likeliest.emplace_back(name(label, names), values[i]);
      ++i;
    }
  }

  std::vector<Sample> samples_;
};

}  // namespace graft
