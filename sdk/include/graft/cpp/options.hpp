// Typed options. Reading one declares it, so its default, range and help stand where it is used.
#pragma once

#include <graft/cpp/map.hpp>

#include <limits>

namespace graft {

/// The numbers that an option allows, both ends included unless `flags` says otherwise.
struct Range {
  static constexpr double infinity = std::numeric_limits<double>::infinity();

  double min = -infinity;
  double max = infinity;
  uint32_t flags = 0;

  static Range at_least(double min) { return {min, infinity}; }
  static Range positive() { return {0, infinity, GRAFT_OPTION_ABOVE_MIN}; }
  /// [0, 1)
  static Range fraction() { return {0, 1, GRAFT_OPTION_BELOW_MAX}; }
};

/// One section of the config. A default of `required` makes the user give the option.
class Options {
 public:
  static constexpr std::nullopt_t required = std::nullopt;

  Options(graft_setup* setup, uint32_t scope) : setup_(setup), scope_(scope) {}

  bool flag(const char* name, bool fallback, const char* help) const {
    return read(name, GRAFT_VALUE_BOOL, fallback, {}, help).as.integer != 0;
  }
  int64_t integer(const char* name, std::optional<int64_t> fallback, Range range, const char* help) const {
    return read(name, GRAFT_VALUE_INT, or_required(fallback), range, help).as.integer;
  }
  double real(const char* name, std::optional<double> fallback, Range range, const char* help) const {
    return read(name, GRAFT_VALUE_FLOAT, or_required(fallback), range, help).as.real;
  }
  std::string text(const char* name, const std::optional<std::string>& fallback, const char* help) const {
    return text_of(read(name, GRAFT_VALUE_STRING, or_required(fallback), {}, help));
  }
  /// One of `choices`; the first is the default.
  std::string choice(const char* name, const std::vector<std::string>& choices, const char* help) const {
    std::vector<const char*> pointers = detail::pointers_to(choices);
    pointers.push_back(nullptr);
    return text_of(read(name, GRAFT_VALUE_STRING, choices.at(0), {}, help, pointers.data()));
  }
  /// An absolute path, or "" if an optional one is not given.
  std::string path(const char* name, bool optional, const char* help) const {
    const Range flags{.flags = GRAFT_OPTION_PATH};
    return text_of(read(name, GRAFT_VALUE_STRING, optional ? Arg(std::nullopt) : Arg(), flags, help));
  }
  std::vector<int64_t> integers(const char* name, Ints fallback, Range range, const char* help) const {
    const graft_value list = read(name, GRAFT_VALUE_INTS, or_required(fallback), range, help);
    return {list.as.integers, list.as.integers + list.count};
  }
  std::vector<double> reals(const char* name, Floats fallback, Range range, const char* help) const {
    const graft_value list = read(name, GRAFT_VALUE_FLOATS, or_required(fallback), range, help);
    return {list.as.reals, list.as.reals + list.count};
  }
  /// A list of strings, empty by default.
  std::vector<std::string> texts(const char* name, const char* help) const {
    const graft_value list = read(name, GRAFT_VALUE_STRINGS, std::nullopt, {}, help);
    return list.kind == GRAFT_VALUE_STRINGS ? detail::strings_of(list) : std::vector<std::string>();
  }

  /// One or more absolute paths.
  std::vector<std::string> paths(const char* name, const char* help) const {
    return detail::strings_of(read(name, GRAFT_VALUE_STRINGS, Arg(), {.flags = GRAFT_OPTION_PATH}, help));
  }

#if GRAFT_ABI_MINOR >= 1
  /// The names of the entries of a section, which the user chooses. Read each as "<name>.<entry>".
  std::vector<std::string> names(const char* name, const char* help) const {
    return detail::strings_of(
        read(name, GRAFT_VALUE_STRINGS, std::nullopt, {.flags = GRAFT_OPTION_NAMES}, help));
  }
  /// For a schedule: an optional length in steps or epochs, which SchedulePoint::length() then gives.
  void length(const char* name, const char* help) const {
    read(name, GRAFT_VALUE_STRING, std::nullopt, {.flags = GRAFT_OPTION_LENGTH}, help);
  }
#endif

 private:
  static Arg or_required(const Arg& fallback) { return fallback.kind == GRAFT_VALUE_NONE ? Arg() : fallback; }
  static std::string text_of(const graft_value& value) {
    return value.kind == GRAFT_VALUE_STRING ? value.as.string : "";
  }

  graft_value read(const char* name, uint32_t kind, const Arg& fallback, Range range, const char* help,
                   const char* const* choices = nullptr) const {
    const graft_option option{
        sizeof(graft_option), scope_, kind, range.flags, name, help, fallback, range.min, range.max, choices};
    graft_value value{};
    detail::check(host().option(setup_, &option, &value));
    return value;
  }

  graft_setup* setup_;
  uint32_t scope_;
};

}  // namespace graft
