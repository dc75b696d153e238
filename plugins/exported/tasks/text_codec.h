// For the task causal_lm: makes tokens of a prompt, and text of sampled tokens.
#pragma once

#include <graft/graft.hpp>

#include "archive/vocabulary.h"

namespace exported {

class TextCodec {
 public:
  /// Reads model.tokenizer and sample.prompt.
  explicit TextCodec(const graft::Spec& spec);

  /// Refuses data with tokens that a model with `classes` logits lacks, or with another tokenizer's.
  void build(const graft::Builder& builder, int64_t classes);

  /// The tokens of sample.prompt; none without one.
  const std::vector<int64_t>& prompt() const { return prompt_tokens_; }
  /// The first `given` tokens are the prompt's. The text ends where the model has ended it.
  std::string decode(std::vector<int64_t> tokens, int64_t given) const;

 private:
  std::string tokenizer_;
  std::string prompt_;
  std::vector<int64_t> prompt_tokens_;
  Vocabulary vocabulary_;
  bool has_bytes_ = false;
  int64_t end_of_text_ = -1;
};

}  // namespace exported
