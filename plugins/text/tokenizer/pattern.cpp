#include "tokenizer/pattern.h"

#include <oniguruma.h>

#include "tokenizer/unicode.h"

namespace graft::tokenizer {
namespace {

const OnigUChar* bytes_at(std::string_view text, size_t place) {
  return reinterpret_cast<const OnigUChar*>(text.data()) + place;
}

std::string regex_error(int code, OnigErrorInfo details = {}) {
  std::array<OnigUChar, ONIG_MAX_ERROR_MESSAGE_LEN> message{};
  const int length = onig_error_code_to_str(message.data(), code, &details);
  return {message.begin(), message.begin() + length};
}

/// Calls `found(begin, end)` for each match. An empty one right after another does not count.
template <class Found>
void search(OnigRegex regex, std::string_view text, const Found& found) {
  const auto release = [](OnigRegion* done) { onig_region_free(done, 1); };
  const std::unique_ptr<OnigRegion, decltype(release)> region(onig_region_new());
  const OnigUChar* last = bytes_at(text, text.size());
  size_t matched = std::string_view::npos;
  for (size_t from = 0; from <= text.size();) {
    const int status = onig_search(regex, bytes_at(text, 0), last, bytes_at(text, from), last, region.get(),
                                   ONIG_OPTION_NONE);
    if (status == ONIG_MISMATCH) return;
    if (status < 0)
      throw InputError("the tokenizer's regular expression fails on the text: ", regex_error(status));
    const auto begin = static_cast<size_t>(region->beg[0]);
    const auto end = static_cast<size_t>(region->end[0]);
    if (end == matched) {
      from = unicode::character_end(text, from);
      continue;
    }
    found(begin, end);
    from = matched = end;
  }
}

}  // namespace

Pattern Pattern::literal(std::string text) {
  if (text.empty()) throw InputError("it searches for an empty string");
  Pattern pattern;
  pattern.literal_ = std::move(text);
  return pattern;
}

Pattern Pattern::regex(std::string_view expression) {
  OnigEncoding encoding = ONIG_ENCODING_UTF8;
  [[maybe_unused]] static const int initialized = onig_initialize(&encoding, 1);
  OnigRegex compiled = nullptr;
  OnigErrorInfo details{};
  const int status = onig_new(&compiled, bytes_at(expression, 0), bytes_at(expression, expression.size()),
                              ONIG_OPTION_NONE, encoding, ONIG_SYNTAX_ONIGURUMA, &details);
  if (status != ONIG_NORMAL)
    throw InputError("its regular expression '", expression, "' is wrong: ", regex_error(status, details));
  Pattern pattern;
  pattern.regex_.reset(compiled, onig_free);
  return pattern;
}

Pattern Pattern::from(const Json& section) {
  return section.contains("String") ? literal(text_of(section["String"]))
                                    : regex(text_of(section.at("Regex")));
}

void Pattern::scan(std::string_view text, const std::function<void(std::string_view, bool)>& visit) const {
  size_t done = 0;
  const auto found = [&](size_t begin, size_t end) {
    if (begin > done) visit(text.substr(done, begin - done), false);
    visit(text.substr(begin, end - begin), true);
    done = end;
  };
  if (regex_) {
    search(regex_.get(), text, found);
  } else {
    for (size_t at = text.find(literal_); at != std::string_view::npos; at = text.find(literal_, done))
      found(at, at + literal_.size());
  }
  if (done < text.size()) visit(text.substr(done), false);
}

std::string Pattern::replace(std::string_view text, std::string_view replacement) const {
  std::string result;
  scan(text, [&](std::string_view span, bool is_match) { result += is_match ? replacement : span; });
  return result;
}

}  // namespace graft::tokenizer
