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

void Means::add(const Json& saved) {
  for (const auto& [name, pair] : saved.items()) {
    Sum& sum = sums_[name];
    sum.total += pair.at(0).is_null() ? NAN : pair[0].get<double>();  // JSON text has no NaN.
    sum.weight += pair.at(1).get<double>();
  }
}

Json Means::save() const {
  Json saved = Json::object();
  for (const auto& [name, sum] : sums_) saved[name] = {sum.total, sum.weight};
  return saved;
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
