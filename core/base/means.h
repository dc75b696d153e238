// Weighted means of named values.
#pragma once

#include <map>

#include "base/json.h"

namespace graft::core {

using Values = std::map<std::string, double>;

class Means {
 public:
  void add(const std::string& name, double value, double weight = 1);
  void add(const Means& other);
  /// The mean of each name that was added with a weight.
  Values values() const;

  /// As {name: [sum, weight]}.
  friend void to_json(Json& json, const Means& means);
  friend void from_json(const Json& json, Means& means);

 private:
  struct Sum {
    double total = 0;
    double weight = 0;
  };
  std::map<std::string, Sum> sums_;
};

/// "a 0.5  b 2"
std::string values_text(const Values& values);

}  // namespace graft::core
