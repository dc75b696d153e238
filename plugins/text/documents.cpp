#include "documents.h"

#include <nlohmann/json.hpp>

#include <cmath>

#include "tokenizer/unicode.h"

namespace text {
namespace {

using graft::InputError;

double lot_of(std::string_view text) {
  return std::ldexp(static_cast<double>(XXH3_64bits(text.data(), text.size()) >> 11U), -53);
}

/// Stretches grow with their `offset`: so a small file has some on either side, and a large one is seldom
/// interrupted. They end with a line, or else with a word.
std::string_view next_stretch(TextFile& file, uint64_t offset) {
  const size_t least = std::clamp<uint64_t>(offset / 128, 1 << 10, 1 << 20);
  const std::string_view text = file.peek(2 * least).substr(0, 2 * least);
  if (const size_t end = text.find('\n', least); end != std::string_view::npos)
    return text.substr(0, end + 1);
  if (text.size() < 2 * least) return text;
  const size_t space = text.find(' ', least);
  return text.substr(0,
                     space != std::string_view::npos ? space : graft::unicode::character_start(text, least));
}

/// With its line break; empty at the file's end.
std::string_view next_line(TextFile& file) {
  constexpr size_t longest = 64 << 20;
  for (size_t searched = 0; searched <= longest;) {
    const std::string_view text = file.peek(searched + 1);
    if (text.size() == searched) return text;
    if (const size_t end = text.find('\n', searched); end != std::string_view::npos)
      return text.substr(0, end + 1);
    searched = text.size();
  }
  throw InputError(file.place(), " is past the limit of 64 MiB for a line of JSON.");
}

std::string document_in(const TextFile& file, std::string_view line, const std::string& key) {
  const char* rule = " Each line must be one JSON object.";
  nlohmann::json record;
  try {
    record = nlohmann::json::parse(line);
  } catch (const nlohmann::json::parse_error& error) {
    throw InputError(file.place(), " is not JSON, at its byte ", error.byte, '.', rule);
  } catch (const nlohmann::json::out_of_range&) {
    throw InputError(file.place(), " has a number that is too large.");
  }
  if (!record.is_object()) throw InputError(file.place(), " is a JSON ", record.type_name(), '.', rule);
  const auto found = record.find(key);
  if (found == record.end()) {
    std::string keys;
    for (const auto& entry : record.items()) {
      if (keys.size() + entry.key().size() < 200) keys += (keys.empty() ? "" : ", ") + entry.key();
    }
    throw InputError(file.place(), " lacks the key '", key, "', and has: ", keys,
                     ". `key` names the text's.");
  }
  if (!found->is_string())
    throw InputError(file.place(), " has no string under '", key, "', but ", found->type_name(), '.');
  return std::move(found->get_ref<std::string&>());
}

}  // namespace

void read_plain(TextFile& file, const Split& split, TokenWriter& writer) {
  // From a lot that the first stretch draws, the held-out ones come at even intervals.
  double lot = lot_of(next_stretch(file, 0));
  for (uint64_t offset = 0; !file.peek(1).empty(); lot = std::fmod(lot + split.val_share, 1)) {
    const std::string_view stretch = next_stretch(file, offset);
    if (split.takes(lot)) {
      writer.append(stretch, file);
    } else {
      writer.end_document();
    }
    offset += stretch.size();
    file.skip(stretch.size());
  }
  writer.end_document();
}

void read_json_lines(TextFile& file, const std::string& key, const Split& split, TokenWriter& writer) {
  for (std::string_view line; !(line = next_line(file)).empty(); file.skip(line.size())) {
    if (graft::unicode::leading_space(line) == line.size()) continue;
    const std::string document = document_in(file, line, key);
    if (!split.takes(lot_of(document))) continue;
    writer.append(document, file);
    writer.end_document();
  }
}

}  // namespace text
