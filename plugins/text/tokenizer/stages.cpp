#include "tokenizer/stages.h"

#include <ranges>

namespace graft::tokenizer {

const Json& member(const Json& section, const char* key) {
  static const Json absent;
  const auto found = section.find(key);
  return found == section.end() ? absent : *found;
}

const std::string& text_of(const Json& value) { return value.get_ref<const std::string&>(); }

const Json::array_t& list_of(const Json& value) { return value.get_ref<const Json::array_t&>(); }

int32_t id_of(const Json& value) {
  constexpr uint64_t most_ids = 1 << 24;
  if (!value.is_number_unsigned() || value.get<uint64_t>() >= most_ids)
    throw InputError("a token's id is not a whole number below ", most_ids);
  return value.get<int32_t>();
}

int32_t id_in(const Vocabulary& vocabulary, std::string_view token) {
  const auto found = vocabulary.find(token);
  if (found == vocabulary.end()) throw InputError("its vocabulary lacks the token '", token, "'");
  return found->second;
}

std::vector<const Json*> steps_of(const Json& section, const char* key) {
  constexpr size_t most_steps = 100;
  std::vector<const Json*> steps;
  for (std::vector<const Json*> pending{&section}; !pending.empty();) {
    const Json* step = pending.back();
    pending.pop_back();
    if (step->is_null()) continue;
    if (text_of(step->at("type")) != "Sequence") {
      steps.push_back(step);
      continue;
    }
    for (const Json& inner : list_of(step->at(key)) | std::views::reverse) pending.push_back(&inner);
  }
  if (steps.size() > most_steps) throw InputError("it has more than ", most_steps, ' ', key);
  return steps;
}

void refuse(const char* stage, std::string_view name) {
  throw InputError("graft does not implement its ", stage, " '", name, "'");
}

}  // namespace graft::tokenizer
