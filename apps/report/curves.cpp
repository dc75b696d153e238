#include "report/curves.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <fstream>
#include <map>
#include <unordered_map>

#include "base/error.h"

namespace graft::core {
namespace {

constexpr size_t most_buckets_of_a_curve = 2000;
constexpr size_t most_metrics = 400;
/// So that a score for each of a thousand classes leaves room for the losses.
constexpr size_t most_metrics_of_a_group = 100;
constexpr size_t longest_metric_name = 200;

struct Point {
  int64_t step = 0;
  double value = 0;
};

/// Consecutive points of a curve.
struct Bucket {
  int64_t finite = 0;  ///< How many are. The next four members are of those.
  double mean_step = 0;
  double mean = 0;
  Point lowest;
  Point highest;
  int64_t first_not_finite = -1;

  static Bucket of(Point point) {
    if (!std::isfinite(point.value)) return {.first_not_finite = point.step};
    return {1, static_cast<double>(point.step), point.value, point, point};
  }

  void append(const Bucket& later) {
    if (first_not_finite < 0) first_not_finite = later.first_not_finite;
    if (later.finite == 0) return;
    if (finite == 0 || later.lowest.value < lowest.value) lowest = later.lowest;
    if (finite == 0 || later.highest.value > highest.value) highest = later.highest;
    finite += later.finite;
    const double share = static_cast<double>(later.finite) / static_cast<double>(finite);
    mean_step = std::lerp(mean_step, later.mean_step, share);
    mean = std::lerp(mean, later.mean, share);
  }
};

/// Keeps a bounded number of buckets, by doubling their width whenever they become too many.
class Curve {
 public:
  void add(Point point) {
    if (count_++ % width_ == 0) {
      buckets_.push_back(Bucket::of(point));
    } else {
      buckets_.back().append(Bucket::of(point));
    }
    thin_to(most_buckets_of_a_curve);
    if (!std::isfinite(point.value)) return;
    if (!first_) first_ = point;
    last_ = point;
  }

  void thin_to(size_t most) {
    while (buckets_.size() > most) {
      for (size_t i = 0; i < buckets_.size(); ++i) {
        if (i % 2 == 0) {
          buckets_[i / 2] = buckets_[i];
        } else {
          buckets_[i / 2].append(buckets_[i]);
        }
      }
      buckets_.resize((buckets_.size() + 1) / 2);
      width_ *= 2;
    }
  }

  Json to_json() const {
    std::map<int64_t, double> kept;
    if (first_) kept = {{first_->step, first_->value}, {last_.step, last_.value}};
    const Json none = Json::array();
    Json means = {{"x", none}, {"y", none}, {"n", none}};
    Json curve = {{"count", count_}, {"points", {{"x", none}, {"y", none}}}, {"not_finite", none}};
    for (const Bucket& bucket : buckets_) {
      if (bucket.first_not_finite >= 0) curve["not_finite"].push_back(bucket.first_not_finite);
      if (bucket.finite == 0) continue;
      for (const Point& point : {bucket.lowest, bucket.highest}) kept[point.step] = point.value;
      means["x"].push_back(std::llround(bucket.mean_step));
      means["y"].push_back(std::strtod(rounded(bucket.mean, 6).c_str(), nullptr));
      means["n"].push_back(bucket.finite);
    }
    for (const auto& [step, value] : kept) {
      curve["points"]["x"].push_back(step);
      curve["points"]["y"].push_back(value);
    }
    if (width_ > 1) curve["means"] = std::move(means);
    return curve;
  }

 private:
  std::vector<Bucket> buckets_;
  int64_t count_ = 0;
  int64_t width_ = 1;  ///< The points in each bucket but the last.
  std::optional<Point> first_;
  Point last_;
};

class CurveSet {
 public:
  /// Returns whether the line holds the metrics of a step after the last one.
  bool add_line(const std::string& text) {
    const Json entry = parse_json(text);
    if (!entry.contains("step") || !entry["step"].is_number_integer()) return false;
    const auto step = entry["step"].get<int64_t>();
    if (step <= last_step_) return false;
    last_step_ = step;
    for (const auto& [name, value] : entry.get_ref<const Json::object_t&>()) {
      if (name == "step" || (!value.is_number() && !value.is_null())) continue;
      if (Curve* curve = curve_of(name)) curve->add({step, value.is_null() ? NAN : value.get<double>()});
    }
    return true;
  }

  /// One of the metrics that found no room, or "".
  const std::string& left_out() const { return left_out_; }

  Json to_json(size_t most_buckets) {
    Json all = Json::object();
    for (const std::string& name : names_) {
      Curve& curve = curves_.at(name);
      curve.thin_to(std::max<size_t>(most_buckets / names_.size(), 1));
      append_member(all, name, curve.to_json());
    }
    return all;
  }

 private:
  Curve* curve_of(const std::string& name) {
    if (const auto found = curves_.find(name); found != curves_.end()) return &found->second;
    if (names_.size() == most_metrics || name.size() > longest_metric_name ||
        ++group_sizes_[name.substr(0, name.find('/'))] > most_metrics_of_a_group) {
      if (left_out_.empty()) left_out_ = name.substr(0, longest_metric_name);
      return nullptr;
    }
    names_.push_back(name);
    return &curves_[name];
  }

  std::vector<std::string> names_;
  std::unordered_map<std::string, Curve> curves_;
  std::unordered_map<std::string, size_t> group_sizes_;
  std::string left_out_;
  int64_t last_step_ = -1;
};

}  // namespace

Json read_curves(const fs::path& path, size_t most_buckets, std::vector<std::string>& notes) {
  if (!fs::exists(path)) return Json::object();
  std::ifstream in(path);
  CurveSet curves;
  int64_t damaged = 0;
  int64_t first_damaged = 0;
  int64_t number = 0;
  for (std::string text; std::getline(in, text);) {
    ++number;
    // A last line without its line feed is still being written, or was when the job died.
    if (curves.add_line(text) || in.eof() || text.find_first_not_of(" \t\r") == std::string::npos) continue;
    if (damaged++ == 0) first_damaged = number;
  }
  if (!in.is_open() || in.bad()) throw InputError("cannot read ", path);
  if (damaged > 0) {
    notes.push_back(str("Line ", first_damaged, " of ", path.filename(), " is damaged or out of order",
                        damaged > 1 ? str(", and so are ", with_commas(damaged - 1), " more") : "",
                        ". Such lines are left out."));
  }
  if (!curves.left_out().empty()) {
    notes.push_back(str("Some metrics, such as ", curves.left_out(), ", are left out: a page has at most ",
                        most_metrics, " of a run, and ", most_metrics_of_a_group, " of a group."));
  }
  return curves.to_json(most_buckets);
}

}  // namespace graft::core
