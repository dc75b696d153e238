#include "token_file.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "cut.h"
#include "tokenizer/unicode.h"

namespace text {
namespace {

static_assert(std::endian::native == std::endian::little, "A token is stored as its first bytes.");

constexpr size_t piece_size = 1 << 19;
constexpr size_t largest_piece = 4 << 20;
constexpr size_t queue_size = 16 << 20;

size_t token_width(const graft::Tokenizer& tokenizer) {
  return tokenizer.vocabulary_size() <= 1 << 16 ? 2 : 4;
}

}  // namespace

TokenWriter::TokenWriter(graft::Tokenizer tokenizer, int32_t end_of_text, std::ostream& out,
                         std::function<void()> on_progress)
    : tokenizer_(std::move(tokenizer)),
      ending_(tokenizer_.suffix()),
      out_(&out),
      on_progress_(std::move(on_progress)) {
  if (ending_.empty() || ending_.back() != end_of_text) ending_.push_back(end_of_text);
  XXH3_64bits_reset(hash_.get());
}

void TokenWriter::append(std::string_view text, const TextFile& file) {
  while (!text.empty()) {
    const size_t room = searched_ + piece_size - open_.text.size();
    const size_t count = room < text.size() ? graft::unicode::character_end(text, room - 1) : text.size();
    open_.text += text.substr(0, count);
    text.remove_prefix(count);
    if (count >= room) try_cut(file);
  }
}

void TokenWriter::try_cut(const TextFile& file) {
  const std::optional<Cut> cut = find_cut(tokenizer_, open_.text);
  searched_ = cut ? 0 : open_.text.size();
  if (searched_ >= largest_piece) {
    throw graft::InputError(file.place(), " is past the limit of 4 MiB for text that cannot be tokenized in ",
                            "parts, such as white space alone.");
  }
  if (!cut) return;
  Piece rest{.text = open_.text.substr(cut->context),
             .context_tokens = cut->context_tokens,
             .begins_document = false};
  open_.text.resize(cut->place);
  enqueue(std::exchange(open_, std::move(rest)));
}

void TokenWriter::end_document() {
  if (open_.text.empty()) return;
  open_.ends_document = true;
  searched_ = 0;
  enqueue(std::exchange(open_, {}));
}

void TokenWriter::finish() {
  write_queue();
  summary_.hash = XXH3_64bits_digest(hash_.get());
  out_->write(reinterpret_cast<const char*>(&summary_), sizeof summary_);
}

void TokenWriter::enqueue(Piece piece) {
  piece.text.shrink_to_fit();
  queued_bytes_ += piece.text.size() + sizeof(Piece) + sizeof(Encoded);
  queue_.push_back(std::move(piece));
  if (queued_bytes_ < queue_size) return;
  write_queue();
  on_progress_();
}

void TokenWriter::write_queue() {
  std::vector<Encoded> results(queue_.size());
  // Pieces differ in size, so a thread takes the next that is free, and not its share.
  std::atomic<size_t> next = 0;
  graft::parallel_for(std::ssize(queue_), 1, [&](int64_t /*begin*/, int64_t /*end*/) {
    for (size_t i = next++; i < queue_.size(); i = next++) results[i] = encode(queue_[i]);
  });
  for (const auto& [bytes, largest_token] : results) {
    out_->write(bytes.data(), std::ssize(bytes));
    XXH3_64bits_update(hash_.get(), bytes.data(), bytes.size());
    summary_.tokens += static_cast<int64_t>(bytes.size() / token_width(tokenizer_));
    summary_.largest_token = std::max<int64_t>(summary_.largest_token, largest_token);
  }
  queue_.clear();
  queued_bytes_ = 0;
}

TokenWriter::Encoded TokenWriter::encode(const Piece& piece) const {
  std::vector<int32_t> tokens = tokenizer_.encode(piece.text, false);
  tokens.erase(tokens.begin(),
               tokens.begin() + static_cast<int64_t>(std::min(piece.context_tokens, tokens.size())));
  if (piece.begins_document)
    tokens.insert(tokens.begin(), tokenizer_.prefix().begin(), tokenizer_.prefix().end());
  if (piece.ends_document) tokens.insert(tokens.end(), ending_.begin(), ending_.end());

  const size_t width = token_width(tokenizer_);
  Encoded result{.bytes = std::string(tokens.size() * width, '\0')};
  for (size_t i = 0; i < tokens.size(); ++i) {
    std::memcpy(&result.bytes[i * width], &tokens[i], width);
    result.largest_token = std::max(result.largest_token, tokens[i]);
  }
  return result;
}

TokenReader::TokenReader(graft::OpenFile file, const graft::Tokenizer& tokenizer)
    : file_(std::move(file)), width_(token_width(tokenizer)) {
  const uint64_t end = file_.size() - std::min<uint64_t>(file_.size(), sizeof summary_);
  file_.read(end, &summary_, sizeof summary_);
  if (std::cmp_not_equal(summary_.tokens, end / width_)) {
    throw graft::InputError(
        "the text's tokens in graft's cache folder are damaged; delete its folder `text`.");
  }
}

std::vector<int64_t> TokenReader::read(int64_t first, int64_t count) const {
  std::vector<int64_t> tokens(static_cast<size_t>(count));
  std::string bytes(tokens.size() * width_, '\0');
  file_.read(static_cast<uint64_t>(first) * width_, bytes.data(), bytes.size());
  for (size_t i = 0; i < tokens.size(); ++i) std::memcpy(&tokens[i], &bytes[i * width_], width_);
  return tokens;
}

}  // namespace text
