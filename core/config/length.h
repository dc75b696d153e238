// Lengths and intervals: "500", "500 steps", "2.5 epochs", "30 minutes".
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace graft::core {

struct Length {
  enum class Unit : uint8_t { steps, epochs, seconds };

  double amount = 0;
  Unit unit = Unit::steps;

  bool is_time() const { return unit == Unit::seconds; }
  /// Rounded to the nearest step, and at least 1 unless the length is 0. A time gives 0.
  int64_t steps(double steps_per_epoch) const;
};

/// What lengths are measured against.
struct Timeline {
  int64_t total_steps = 0;
  double steps_per_epoch = 1;

  int64_t steps(const Length& length) const { return length.steps(steps_per_epoch); }
};

/// Takes a bare number in `bare_unit`, and a time also as "H:MM:SS". Empty if `text` is no length.
std::optional<Length> parse_length(const std::string& text, Length::Unit bare_unit = Length::Unit::steps);

/// Reads "12", "1_000", "1e-4" or ".5". Empty if `text` is no finite number.
std::optional<double> parse_number(std::string text);

/// Whether `step` is a positive multiple of an interval; 0 stands for "never".
inline bool is_due(int64_t step, int64_t every) { return every > 0 && step > 0 && step % every == 0; }

}  // namespace graft::core
