// The `losses` section: which loss reads which slot, and with what weight.
#pragma once

#include "plugin/model.h"

namespace graft::core {

struct Term {
  Term(const Section& section, std::string term_name, const Structure& structure, Registry& registry);

  /// Whether training step `step` uses it.
  bool is_active(int64_t step, const Timeline& timeline) const;

  std::string name;
  Slot slot;
  double weight;
  Length start;
  /// Its values for the options that the model declared for terms.
  Map options;
  std::unique_ptr<Loss> loss;
};

std::vector<Term> read_terms(const Section& losses, const Structure& structure, Registry& registry);

}  // namespace graft::core
