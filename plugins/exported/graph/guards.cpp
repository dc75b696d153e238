#include "graph/guards.h"

#include <charconv>
#include <cmath>

namespace exported {
namespace {

/// A recursive descent by Python's precedence. Truth values are 0 and 1.
class GuardEvaluator {
 public:
  GuardEvaluator(std::string_view text, const std::map<std::string, Shape>& shapes)
      : rest_(text), shapes_(&shapes) {}

  bool fails() {
    const double value = disjunction();
    return is_known_ && rest_.empty() && value == 0;
  }

 private:
  static double truth(bool holds) { return holds ? 1 : 0; }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  double give_up() {
    is_known_ = false;
    rest_ = {};
    return 0;
  }

  double closed(double value, std::string_view bracket) { return accept(bracket) ? value : give_up(); }

  double disjunction() {
    double value = conjunction();
    while (accept("or ")) value = truth(conjunction() != 0 || value != 0);
    return value;
  }

  double conjunction() {
    double value = comparison();
    while (accept("and ")) value = truth(comparison() != 0 && value != 0);
    return value;
  }

  double comparison() {
    if (accept("not ")) return truth(comparison_of(sum()) == 0);
    return comparison_of(sum());
  }

  double comparison_of(double left) {
    if (accept("==")) return truth(left == sum());
    if (accept("!=")) return truth(left != sum());
    if (accept("<=")) return truth(left <= sum());
    if (accept(">=")) return truth(left >= sum());
    if (accept("<")) return truth(left < sum());
    return accept(">") ? truth(left > sum()) : left;
  }

  double sum() {
    double value = term();
    while (true) {
      if (accept("+")) {
        value += term();
      } else if (accept("-")) {
        value -= term();
      } else {
        return value;
      }
    }
  }

  double term() {
    double value = factor();
    while (true) {
      if (accept("*")) {
        value *= factor();
      } else if (accept("//")) {
        value = std::floor(value / factor());
      } else if (accept("/")) {
        value /= factor();
      } else if (accept("%")) {
        const double by = factor();
        value -= by * std::floor(value / by);
      } else {
        return value;
      }
    }
  }

  double factor() {
    if (depth_ == 100) return give_up();
    ++depth_;
    double value = accept("-") ? -factor() : atom();
    if (accept("**")) value = std::pow(value, factor());
    --depth_;
    return value;
  }

  double atom() {
    if (accept("(")) return closed(disjunction(), ")");
    if (accept("math.floor(")) return std::floor(closed(disjunction(), ")"));
    if (accept("math.ceil(")) return std::ceil(closed(disjunction(), ")"));
    if (accept("math.trunc(")) return std::trunc(closed(disjunction(), ")"));
    if (const bool is_max = accept("max("); is_max || accept("min(")) {
      double value = disjunction();
      while (accept(",")) value = is_max ? std::max(value, disjunction()) : std::min(value, disjunction());
      return closed(value, ")");
    }
    return accept("L") ? size() : number();
  }

  double number() {
    double value = 0;
    const auto [end, failure] =
        std::from_chars(std::to_address(rest_.begin()), std::to_address(rest_.end()), value);
    if (failure != std::errc()) return give_up();
    rest_ = {end, std::to_address(rest_.end())};
    return value;
  }

  /// The input at L['pair'][0] is called "pair_0".
  double size() {
    std::string name;
    while (accept("[")) {
      const std::string_view key = rest_.substr(0, rest_.find(']'));
      rest_.remove_prefix(std::min(key.size() + 1, rest_.size()));
      if (!name.empty()) name += '_';
      for (const unsigned char letter : key) {
        if (letter != '\'') name += static_cast<char>(std::tolower(letter));
      }
    }
    const auto shape = shapes_->find(name);
    if (shape == shapes_->end() || !accept(".size()[")) return give_up();
    const double axis = closed(number(), "]");
    const bool exists = axis >= 0 && axis < static_cast<double>(shape->second.size());
    const int64_t length = exists ? shape->second[static_cast<size_t>(axis)] : 0;
    return length > 1 ? static_cast<double>(length) : give_up();
  }

  std::string_view rest_;
  const std::map<std::string, Shape>* shapes_;
  bool is_known_ = true;
  int depth_ = 0;
};

}  // namespace

bool guard_fails(std::string_view guard, const std::map<std::string, Shape>& shapes) {
  return GuardEvaluator(guard, shapes).fails();
}

}  // namespace exported
