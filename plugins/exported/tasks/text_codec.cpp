#include "tasks/text_codec.h"

#include "archive/archive.h"
#include "tokenizer/tokenizer.h"

namespace exported {
namespace {

using graft::Tokenizer;
using graft::TokenizerFile;

/// That of `path`, or else the data's. Like the graph, it is kept in checkpoints.
TokenizerFile load_tokenizer(const graft::Builder& builder, const std::string& path) {
  const graft::MapView& data = builder.data();
  TokenizerFile file;
  if (const graft::Map kept = builder.kept_files(); kept.has("tokenizer")) {
    file = {.path = std::string(text_of(kept["tokenizer"])),
            .text = std::string(text_of(kept["tokenizer/tokenizer.json"]))};
  }
  try {
    if (path.empty() ? file.fingerprint() != data.text("tokenizer") : file.path != path)
      file = TokenizerFile::read(path.empty() ? data.text("path.tokenizer") : path);
  } catch (const InputError& error) {
    throw InputError(error.what(), " Name the model's tokenizer.json in model.tokenizer.");
  }
  if (data.has("tokenizer") && data.text("tokenizer") != file.fingerprint()) {
    throw InputError("the model's tokenizer is ", file.path, ", but the training data has ",
                     data.text("tokenizer") == Tokenizer::fingerprint_of_bytes ? "none" : "another",
                     ". Name the same file in model.tokenizer and data.train.tokenizer.");
  }
  builder.keep_file("tokenizer", to_bytes(path.empty() ? file.path : path));
  builder.keep_file("tokenizer/tokenizer.json", to_bytes(file.text));
  return file;
}

Vocabulary vocabulary_of(const TokenizerFile& file) {
  try {
    return Vocabulary::parse(file.text);
  } catch (const InputError& error) {
    throw InputError("model.tokenizer ", file.path, " must be a tokenizer.json: ", error.what(), '.');
  }
}

/// It begins as a document of the training data does, and is not ended.
std::vector<int64_t> encode_prompt(const Tokenizer& tokenizer, const std::string& prompt, int64_t classes) {
  std::vector<int64_t> tokens(tokenizer.prefix().begin(), tokenizer.prefix().end());
  std::ranges::copy(tokenizer.encode(prompt, false), std::back_inserter(tokens));
  if (tokens.empty()) throw InputError("the tokenizer makes no tokens of sample.prompt.");
  if (const int64_t largest = std::ranges::max(tokens); largest >= classes) {
    throw InputError("sample.prompt has the token ", largest, ", but the model's are 0 to ", classes - 1,
                     '.');
  }
  return tokens;
}

}  // namespace

TextCodec::TextCodec(const graft::Spec& spec)
    : tokenizer_(spec.options().path("tokenizer", true,
                                     "A tokenizer.json, for prompts and samples; by default the data's.")),
      prompt_(spec.sample_options().text("prompt", "", "How each text begins, in place of a real sample.")) {}

void TextCodec::build(const graft::Builder& builder, int64_t classes) {
  constexpr int64_t bytes = 256;
  const graft::MapView& data = builder.data();
  // A tokenizer may have special tokens that its own model lacks, which is no harm while no text has them.
  if (data.has("largest_token") && data.integer("largest_token") >= classes) {
    throw InputError(
        "the model has embeddings for ", classes, " tokens, but the data's tokenizer has ",
        data.integer("vocabulary_size"), ", and the text has the token ", data.integer("largest_token"),
        ". Name the model's own in data.train.tokenizer, or export a model with a larger vocabulary.");
  }
  if (data.has("end_of_text")) end_of_text_ = data.integer("end_of_text");

  if (!tokenizer_.empty() || (data.has("path.tokenizer") && !data.text("path.tokenizer").empty())) {
    const TokenizerFile file = load_tokenizer(builder, tokenizer_);
    vocabulary_ = vocabulary_of(file);
    if (!prompt_.empty()) prompt_tokens_ = encode_prompt(Tokenizer(file), prompt_, classes);
    return;
  }
  has_bytes_ =
      data.has("tokenizer") ? data.text("tokenizer") == Tokenizer::fingerprint_of_bytes : classes <= bytes;
  if (has_bytes_ && classes > 2 * bytes) {
    graft::warn(
        "the model has ", classes,
        " tokens, but gets the text's bytes. A pretrained model needs its own in data.train.tokenizer.");
  }
  vocabulary_ = Vocabulary(has_bytes_ ? bytes : 0);
  if (prompt_.empty()) return;
  if (!has_bytes_) throw InputError("sample.prompt needs the model's tokenizer.json in model.tokenizer.");
  prompt_tokens_ = encode_prompt(Tokenizer(std::string()), prompt_, classes);
}

std::string TextCodec::decode(std::vector<int64_t> tokens, int64_t given) const {
  tokens.erase(std::ranges::find(tokens.begin() + given, tokens.end(), end_of_text_), tokens.end());
  if (has_bytes_) std::ranges::replace(tokens, end_of_text_, int64_t{'\n'});
  return prompt_ + vocabulary_.decode(std::span(tokens).subspan(prompt_tokens_.size()));
}

}  // namespace exported
