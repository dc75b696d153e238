#include "base/means.h"

#include <nlohmann/json.hpp>

#include <cmath>

#include "base/text.h"

namespace graft::core {

void Means::add(const std::string& name, double value, double weight) {
  if (weight == 0) return;
  Sum& sum = sums_[name];
  sum.total += value * weight;
  sum.weight += weight;
}

void Means::add(const Means& other) {
  for (const auto& [name, theirs] : other.sums_) {
    Sum& sum = sums_[name];
    sum.total += theirs.total;
    sum.weight += theirs.weight;
  }
}

void to_json(Json& json, const Means& means) {
  json = Json::object();
  for (const auto& [name, sum] : means.sums_) json[name] = {sum.total, sum.weight};
}

void from_json(const Json& json, Means& means) {
  for (const auto& [name, pair] : json.items())  // JSON text has no NaN.
    means.sums_[name] = {pair.at(0).is_null() ? NAN : pair[0].get<double>(), pair.at(1).get<double>()};
}

Values Means::values() const {
  Values values;
  for (const auto& [name, sum] : sums_) values[name] = sum.total / sum.weight;
  return values;
}

std::string values_text(const Values& values) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : values) parts.push_back(str(name, ' ', rounded(value)));
  return join(parts, "  ");
}

}  // namespace graft::core
