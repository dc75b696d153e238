// Every kind of table is read into cells of text, so a field is written once for all of them.
#pragma once

#include <graft/cpp/host.hpp>

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

namespace tables {

namespace fs = std::filesystem;
using graft::InputError;
using graft::str;

/// Empty if the table has nothing there.
using Cell = std::string_view;
using Cells = std::span<const Cell>;

/// A cell that holds a list has this character in front of each item; an empty list is that alone.
inline constexpr char item_mark = '\x1f';
inline bool is_list(Cell cell) { return cell.starts_with(item_mark); }

/// A file that is stored in the table itself.
struct EmbeddedFile {
  std::string_view name;  ///< It may be empty.
  std::string_view bytes;

  static std::optional<EmbeddedFile> in(Cell cell);
  void append_to(std::string& cell) const;
};

/// What is wrong with a row. Whoever catches it says where that is.
class BadRow : public InputError {
 public:
  using InputError::InputError;
};

/// The part of a data set that a row belongs to, by the table's own account.
enum class Part : uint8_t { unstated, train, val, test, unknown };

/// From words such as "Training" and "dev".
Part part_named(std::string_view word);

std::string_view trimmed(std::string_view text);
/// Trimmed, in lower case, and with spaces in the place of "_" and "-".
std::string folded(std::string_view text);
/// The trimmed pieces that are not empty.
std::vector<std::string_view> pieces_of(std::string_view text, std::string_view separators);
/// In quotes, and cut if it is long.
std::string in_quotes(std::string_view text);
/// "'a', 'b', ..."
std::string listed(const std::vector<std::string>& names);
void require_utf8(std::string_view text);

/// The place of the name as it is, or else of the only one that differs from it in letter case or spacing.
std::optional<size_t> find_name(const std::vector<std::string>& names, std::string_view name);

}  // namespace tables
