// The `losses` section: which loss reads which slot, and with what weight.
#pragma once

#include "plugin/model.h"

namespace graft::core {

struct Term {
  Term(const Section& section, std::string term_name, const Structure& structure,
       const ComponentFinder& find);

  bool has_weight() const { return weight != 0; }
  /// Whether training step `step` uses it.
  bool is_active(int64_t step, const Timeline& timeline) const;

  std::string name;
  Slot slot;
  double weight;
  Length start;
  /// Its values for the options that the model declared for terms.
  Map options;
  /// What the loss has read its options from, if that is not the experiment's own config.
  std::shared_ptr<const Config> config;
  /// Shared with earlier and later ActiveSettings in which the loss is unchanged.
  std::shared_ptr<Loss> loss;
};

std::vector<Term> read_terms(const Section& losses, const Structure& structure, const ComponentFinder& find);

/// It is an InputError if all have the weight 0.
void require_a_term(const std::vector<Term>& terms);

}  // namespace graft::core
