// Checks that the hooks run, in fp32 and bf16, and leak no tensor references.
#include <cmath>

#include "abi/host_table.h"
#include "abi/operator_list.h"
#include "base/system.h"
#include "check/checks.h"
#include "check/harness.h"

namespace graft::core {
namespace {

/// The operators in use that sdk/operators.txt does not guarantee.
std::vector<std::string> unlisted_operators() {
  const std::set<std::string> listed = read_operator_list(share_folder() / "operators.txt").all;
  std::vector<std::string> names = operators_in_use();
  std::erase_if(names, [&](const std::string& name) {
    return listed.contains(name) || (name.starts_with("graft::") && !name.starts_with("graft::_"));
  });
  return names;
}

Values term_values(Values values) {
  std::erase_if(values, [](const auto& entry) {
    return !entry.first.starts_with("loss/") || split(entry.first, '/').size() != 2;
  });
  return values;
}

}  // namespace

std::string check_forward(const CheckTarget& target) {
  return target.isolated([&] {
    Harness harness(target);
    const Values first = term_values(harness.train());
    harness.train(check_steps - 1);
    if (Values validation = harness.validate(); !std::isfinite(validation["val/loss"]))
      throw Error("val/loss is not finite");
    const std::vector<std::string> unlisted = unlisted_operators();
    return Json(str(
        values_text(first),
        unlisted.empty() ? "" : str("; it calls ", join(unlisted), ", which a later host need not have")));
  });
}

std::string check_sample(const CheckTarget& target) {
  return target.isolated([&] {
    Harness harness(target);
    if (!harness.experiment.model().can_sample()) return Json("it has no sample hook");
    harness.train();
    const Json before = harness.fingerprint();
    std::vector<std::string> names;
    for (const Artefact& artefact : harness.sample()) {
      names.push_back(artefact.name);
      const bool for_people =
          artefact.kind == Artefact::Kind::image || artefact.kind == Artefact::Kind::audio;
      if (for_people && !to_tensor(artefact.array).isfinite().all().item<bool>())
        throw Error("the artefact '", artefact.name, "' is not finite");
    }
    if (names.empty()) throw Error("the sample hook emits nothing");
    expect_same(before, harness.fingerprint(), "sampling changes parameters");
    return Json(join(names));
  });
}

std::string check_bf16(const CheckTarget& target) {
  const auto first_step = [&](const char* precision) {
    return target
        .isolated([&] {
          Harness harness(target, {str("train.precision=", precision)});
          const Values first = term_values(harness.train());
          harness.train();
          harness.validate();
          return Json(first);
        })
        .get<Values>();
  };
  const Values exact = first_step("fp32");
  double worst = 0;
  for (const auto& [name, value] : first_step("bf16")) {
    const double gap = std::abs(value - exact.at(name));
    if (gap > (0.25 * std::abs(exact.at(name))) + 0.05) {
      throw Error("in the first step, ", name, " is ", rounded(value), ", but in fp32 it is ",
                  rounded(exact.at(name)));
    }
    worst = std::max(worst, gap);
  }
  return str("the first losses are within ", rounded(worst, 2), " of fp32's");
}

std::string check_leaks(const CheckTarget& target) {
  return target.isolated([&] {
    {
      Harness harness(target);
      const auto held_after_a_round = [&] {
        harness.train();
        harness.validate();
        harness.sample();
        return live_handles();
      };
      const int64_t first = held_after_a_round();
      if (const int64_t growth = held_after_a_round() - first; growth > 0) {
        throw Error("a step, a validation and a sampling leave ", growth,
                    " more tensor references behind each time");
      }
    }
    expect_no_handles();
    return Json("");
  });
}

}  // namespace graft::core
