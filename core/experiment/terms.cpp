#include "experiment/terms.h"

namespace graft::core {
namespace {

Slot read_slot(const Section& section, const std::string& term, const Structure& structure) {
  const std::string name =
      section.text("slot", term, "The model's slot that the loss reads; by default the term's name.");
  if (const Slot* slot = structure.find_slot(name)) return *slot;
  std::vector<std::string> names;
  names.reserve(structure.slots.size());
  for (const Slot& slot : structure.slots) names.push_back(slot.name);
  section.fail("", str("is on the slot '", name, "', which the model lacks.", did_you_mean(name, names),
                       " Its slots are: ", join(names), ". Set ", section.key("slot"), "."));
}

}  // namespace

Term::Term(const Section& section, std::string term_name, const Structure& structure,
           const ComponentFinder& find)
    : name(std::move(term_name)),
      slot(read_slot(section, name, structure)),
      weight(section.real("weight", 1, {}, "Multiplies the loss; a term of weight 0 is not even built.")),
      start(
          section.length("start", "0", "The first step that uses the term; in epochs, how long it waits.")) {
  if (name.find_first_of("./") != std::string::npos)
    section.fail("", "cannot name a term: a name has no dot or slash.");
  for (const Option& option : structure.term_options)
    options.set(option.name, option_value(option, section.read(option)));
  loss = std::make_shared<Loss>(
      find("loss", section.key(),
           section.text("use", Section::required, "The loss; `graft plugins` lists them.")),
      section);
  const std::vector<std::string> kinds = loss->slot_kinds();
  if (std::ranges::count(kinds, slot.kind) == 0) {
    section.fail("use", str("is '", loss->name(), "', which fits slots of kind ", join(kinds, " or "),
                            ", but the slot '", slot.name, "' is of kind ", slot.kind, "."));
  }
}

bool Term::is_active(int64_t step, const Timeline& timeline) const {
  return weight != 0 && step >= timeline.steps(start) + (start.unit == Length::Unit::epochs ? 1 : 0);
}

std::vector<Term> read_terms(const Section& losses, const Structure& structure, const ComponentFinder& find) {
  std::vector<Term> terms;
  for (const std::string& name : losses.names()) terms.emplace_back(losses[name], name, structure, find);
  // The order of a sum affects its last bits, and must not depend on how a config was put together.
  std::ranges::sort(terms, {}, &Term::name);
  return terms;
}

void require_a_term(const std::vector<Term>& terms) {
  if (std::ranges::none_of(terms, &Term::has_weight)) {
    throw InputError(
        "there is nothing to train with: the config has no term under `losses` whose weight is not 0");
  }
}

}  // namespace graft::core
