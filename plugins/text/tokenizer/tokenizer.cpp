#include "tokenizer/tokenizer.h"

#include <xxhash.h>

#include <filesystem>
#include <format>
#include <fstream>

#include "tokenizer/added_tokens.h"
#include "tokenizer/unicode.h"

namespace graft {

using tokenizer::Ids;
using tokenizer::Json;

TokenizerFile TokenizerFile::read(const std::string& path) {
  namespace fs = std::filesystem;
  constexpr uintmax_t largest = 256 << 20;
  std::error_code failure;
  TokenizerFile file{.path = fs::is_directory(path, failure) ? (fs::path(path) / "tokenizer.json").string()
                                                             : path};
  const uintmax_t size = fs::file_size(file.path, failure);
  if (failure) throw InputError("cannot read the tokenizer ", file.path, ": ", failure.message(), '.');
  if (size > largest) throw InputError("the tokenizer ", file.path, " is past the limit of 256 MiB.");
  file.text.resize(size);
  if (!std::ifstream(file.path, std::ios::binary).read(file.text.data(), std::ssize(file.text)))
    throw InputError("cannot read the tokenizer ", file.path, '.');
  return file;
}

std::string TokenizerFile::fingerprint() const {
  return std::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

/// Without a model, tokens are bytes.
struct Tokenizer::Pipeline {
  void read(const Json& file) {
    read_model(file.at("model"));
    normalizer = tokenizer::make_normalizer(tokenizer::member(file, "normalizer"));
    pre_tokenizer = tokenizer::make_pre_tokenizer(tokenizer::member(file, "pre_tokenizer"));
    if (file.contains("added_tokens")) read_added_tokens(file["added_tokens"]);
    for (const Json* step : tokenizer::steps_of(tokenizer::member(file, "post_processor"), "processors"))
      read_post_processor(*step);

    size = 0;
    for (const auto* tokens : {&vocabulary, &added}) {
      for (const auto& [token, id] : *tokens) size = std::max(size, id + 1);
    }
    for (const Ids* ids : {&prefix, &suffix}) {
      for (const int32_t id : *ids) size = std::max(size, id + 1);
    }
  }

  void read_model(const Json& section) {
    // Early files do not name the type.
    const char* implied = section.contains("max_input_chars_per_word") ? "WordPiece" : "WordLevel";
    if (section.at("vocab").is_array()) implied = "Unigram";
    if (section.contains("merges")) implied = "BPE";
    const auto type = tokenizer::value_or<std::string>(section, "type", implied);
    if (type != "BPE" && type != "WordPiece") tokenizer::refuse("model", type);
    for (const auto& [token, id] : section["vocab"].get_ref<const Json::object_t&>())
      vocabulary.emplace(token, tokenizer::id_of(id));
    model = (type == "BPE" ? tokenizer::make_bpe : tokenizer::make_word_piece)(section, vocabulary);
  }

  /// Like `tokenizers`, it numbers them on from the vocabulary, whatever ids the file gives them.
  void read_added_tokens(const Json& section) {
    auto next = static_cast<int32_t>(vocabulary.size());
    for (const Json& entry : tokenizer::list_of(section)) {
      const std::string& content = tokenizer::text_of(entry.at("content"));
      if (content.empty()) continue;
      const auto known = vocabulary.find(content);
      const int32_t id =
          added.try_emplace(content, known == vocabulary.end() ? next : known->second).first->second;
      next = std::max(next, id + 1);
      if (tokenizer::value_or(entry, "normalized", false)) {
        bool is_first = true;
        in_normalized_text.add(normalizer(content, is_first), id, entry);
      } else {
        in_raw_text.add(content, id, entry);
      }
    }
  }

  void read_post_processor(const Json& step) {
    const std::string& type = tokenizer::text_of(step.at("type"));
    if (type == "BertProcessing" || type == "RobertaProcessing") {
      prefix.insert(prefix.begin(), tokenizer::id_of(step.at("cls").at(1)));
      suffix.push_back(tokenizer::id_of(step.at("sep").at(1)));
    } else if (type == "TemplateProcessing") {
      read_template(step);
    } else if (type != "ByteLevel") {  // Which changes only offsets.
      tokenizer::refuse("post_processor", type);
    }
  }

  void read_template(const Json& step) {
    Ids before;
    int texts = 0;
    for (const Json& piece : tokenizer::list_of(step.at("single"))) {
      if (piece.contains("Sequence")) {
        ++texts;
        continue;
      }
      const std::string& name = tokenizer::text_of(piece.at("SpecialToken").at("id"));
      for (const Json& id : tokenizer::list_of(step.at("special_tokens").at(name).at("ids")))
        (texts == 0 ? before : suffix).push_back(tokenizer::id_of(id));
    }
    if (texts != 1) throw InputError("its post_processor's template does not have the text exactly once");
    prefix.insert(prefix.begin(), before.begin(), before.end());
  }

  void encode(std::string_view text, Ids& ids) const {
    if (!model) {
      std::ranges::transform(text, std::back_inserter(ids),
                             [](char byte) { return static_cast<uint8_t>(byte); });
      return;
    }
    if (unicode::valid_length(text) < text.size()) throw InputError("the text is not UTF-8");
    const tokenizer::Visit encode_word = [&](std::string_view word, bool /*is_first*/) { model(word, ids); };
    in_raw_text.split(text, true, ids, [&](std::string_view raw, bool begins) {
      const std::string normalized = normalizer(raw, begins);
      in_normalized_text.split(normalized, begins, ids, [&](std::string_view part, bool is_first) {
        pre_tokenizer(part, is_first, encode_word);
      });
    });
  }

  std::string path;
  std::string fingerprint = fingerprint_of_bytes;
  int32_t size = 256;
  tokenizer::Vocabulary vocabulary;
  tokenizer::Vocabulary added;

  tokenizer::AddedTokens in_raw_text;
  tokenizer::Normalizer normalizer;
  tokenizer::AddedTokens in_normalized_text;
  tokenizer::PreTokenizer pre_tokenizer;
  tokenizer::Model model;
  Ids prefix;
  Ids suffix;
};

Tokenizer::Tokenizer(const std::string& path)
    : pipeline_(path.empty() ? std::make_shared<const Pipeline>()
                             : Tokenizer(TokenizerFile::read(path)).pipeline_) {}

Tokenizer::Tokenizer(const TokenizerFile& file) {
  const auto pipeline = std::make_shared<Pipeline>();
  pipeline->path = file.path;
  pipeline->fingerprint = file.fingerprint();
  try {
    pipeline->read(Json::parse(file.text));
  } catch (const Json::exception& error) {
    const std::string_view reason = std::string_view(error.what()).substr(0, 200);
    throw InputError("the tokenizer ", file.path, " is no tokenizer.json, or is damaged:",
                     reason.substr(0, reason.find("; last read")).substr(reason.find(']') + 1), '.');
  } catch (const InputError& error) {
    throw InputError("cannot use the tokenizer ", file.path, ": ", error.what(), '.');
  }
  pipeline_ = pipeline;
}

Ids Tokenizer::encode(std::string_view text, bool add_special_tokens) const {
  Ids ids = add_special_tokens ? prefix() : Ids();
  pipeline_->encode(text, ids);
  if (add_special_tokens) ids.insert(ids.end(), suffix().begin(), suffix().end());
  return ids;
}

const Ids& Tokenizer::prefix() const { return pipeline_->prefix; }
const Ids& Tokenizer::suffix() const { return pipeline_->suffix; }
int64_t Tokenizer::vocabulary_size() const { return pipeline_->size; }
std::string Tokenizer::fingerprint() const { return pipeline_->fingerprint; }
const std::string& Tokenizer::path() const { return pipeline_->path; }

std::optional<int32_t> Tokenizer::id_of(std::string_view token) const {
  if (!pipeline_->model && token.size() == 1) return static_cast<uint8_t>(token[0]);
  for (const auto* tokens : {&pipeline_->added, &pipeline_->vocabulary}) {
    if (const auto found = tokens->find(token); found != tokens->end()) return found->second;
  }
  return std::nullopt;
}

std::optional<int32_t> Tokenizer::end_of_text() const {
  if (!pipeline_->model) return 0;
  // Gemma's tokenizer has "</s>" too, as an HTML tag.
  for (const char* name : {"<|endoftext|>", "<|end_of_text|>", "<eos>", "</s>"}) {
    if (const std::optional<int32_t> id = id_of(name)) return id;
  }
  return suffix().empty() ? std::nullopt : std::optional(suffix().back());
}

}  // namespace graft
