#include "count_table.h"

#include <graft/cpp/spreadsheet.hpp>

#include <iomanip>

#include "font.h"

namespace metrics {
namespace {

using graft::Tensor;

/// A cell of tab-separated text, on one line.
std::string cell(std::string text) {
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, ' ');
  return graft::spreadsheet_cell(text, '\t');
}

/// The names as the font can write them. Those that lose letters get their number in front.
std::vector<std::string> captions(const std::vector<std::string>& names) {
  constexpr size_t longest = 24;
  std::vector<std::string> written;
  for (const std::string& name : names) {
    std::string text;
    for (const char letter : name) {
      const bool continues_a_character = (static_cast<unsigned char>(letter) & 0xC0U) == 0x80;
      if (!continues_a_character) text += letter >= ' ' && letter <= '~' ? letter : '?';
    }
    if (text.size() > longest) text = text.substr(0, longest - 3) + "...";
    written.push_back(text == name ? text : graft::str(written.size(), ": ", text));
  }
  return written;
}

/// In at most four letters: 9999, 10k, 999k, 1.0M.
std::string abbreviated(int64_t count) {
  if (count < 10'000) return std::to_string(count);
  auto number = static_cast<double>(count);
  size_t unit = 0;
  for (; number >= 999.5; ++unit) number /= 1000;
  std::ostringstream out;
  out << std::fixed << std::setprecision(number < 9.95 ? 1 : 0) << number
      << std::string_view(" kMGTPE").at(unit);
  return out.str();
}

int length_of(const std::string& text) { return static_cast<int>(text.size()) * font::width; }

/// Grey levels from 0 to 1, and -1 where nothing is written.
class Lettering {
 public:
  Lettering(int width, int height) : width_(width), levels_(static_cast<size_t>(width) * height, -1) {}

  /// Centred on (x, y). An upright text is read from below.
  void write(const std::string& text, int x, int y, bool upright = false, float level = 0.1F) {
    for (int i = 0; i < length_of(text) * font::height; ++i) {
      const int along = i / font::height;
      const int across = i % font::height;
      if (!font::has_ink(text[static_cast<size_t>(along / font::width)], along % font::width, across))
        continue;
      const int right = along - (length_of(text) / 2);
      const int down = across - (font::height / 2) + 1;
      const int place = upright ? ((y - right) * width_) + x + down : ((y + down) * width_) + x + right;
      levels_.at(static_cast<size_t>(place)) = level;
    }
  }

  Tensor over(const Tensor& picture) const {
    const Tensor levels = Tensor::from(levels_, {-1, width_});
    return where(levels < 0, picture, levels);
  }

 private:
  int width_;
  std::vector<float> levels_;
};

Tensor enlarged(const Tensor& picture, int64_t factor) {
  return picture.repeat_interleave(factor, -2).repeat_interleave(factor, -1);
}

/// `colours` [3, rows, columns] as a grid, with the table's titles, names and counts.
Tensor labelled(const CountTable& table, const Tensor& colours) {
  constexpr int side = 30;
  constexpr int gap = 4;
  constexpr int margin = 12;
  constexpr int title = font::height + (3 * gap);
  const std::vector<std::string> rows = captions(table.rows.names);
  const std::vector<std::string> columns = captions(table.columns.names);
  const auto widest = [](const std::vector<std::string>& texts) {
    return length_of(std::ranges::max(texts, {}, length_of));
  };
  const bool upright = widest(columns) > side - gap;
  const int left = title + widest(rows) + gap;
  const int top = title + (upright ? widest(columns) : font::height) + gap;
  const int width = side * static_cast<int>(columns.size());
  const int height = side * static_cast<int>(rows.size());

  Lettering lettering(left + width + margin, top + height + margin);
  lettering.write(table.rows.title, title / 2, top + (height / 2), true, 0.45F);
  lettering.write(table.columns.title, left + (width / 2), title / 2, false, 0.45F);
  for (int y = top + (side / 2); const std::string& name : rows)
    lettering.write(name, left - gap - (length_of(name) / 2), std::exchange(y, y + side));
  for (int x = left + (side / 2); const std::string& name : columns) {
    const int y = top - gap - ((upright ? length_of(name) : font::height) / 2) - 1;
    lettering.write(name, std::exchange(x, x + side), y, upright);
  }
  const std::vector<float> greens = colours[1].values<float>();
  for (size_t i = 0; const int64_t count : table.counts.values<int64_t>()) {
    const int x = left + (side * static_cast<int>(i % columns.size())) + (side / 2);
    const int y = top + (side * static_cast<int>(i / columns.size())) + (side / 2);
    const float level = greens[i++] < 0.5F ? 1 : 0.1F;
    lettering.write(abbreviated(count), x, y, false, count == 0 ? 0.75F : level);
  }

  const Tensor grid = enlarged(colours, side).pad({1, 0, 1, 0});
  grid.slice(1, 0, std::nullopt, side).fill_(0.85);
  grid.slice(2, 0, std::nullopt, side).fill_(0.85);
  const Tensor page = lettering.over(grid.pad({left - 1, margin, top - 1, margin}, "constant", 1));
  return enlarged(page, rows.size() <= 20 ? 2 : 1);
}

}  // namespace

std::string CountTable::text() const {
  std::ostringstream out;
  out << rows.title << " \\ " << columns.title;
  for (const std::string& name : columns.names) out << '\t' << cell(name);
  for (size_t i = 0; const int64_t count : counts.values<int64_t>()) {
    if (i % columns.names.size() == 0) out << '\n' << cell(rows.names[i / columns.names.size()]);
    out << '\t' << count;
    ++i;
  }
  return out.str() + '\n';
}

Tensor CountTable::picture() const {
  // From white to dark blue. The root lets rare mistakes show.
  const Tensor ink = sqrt(counts / counts.sum({1}, /*keepdim=*/true).clamp_min(1)).to(graft::DType::f32);
  const Tensor colours = 1 - (ink * Tensor::from(std::vector{0.97F, 0.81F, 0.58F}, {3, 1, 1}));
  return (counts.numel() <= 2500 ? labelled(*this, colours)
                                 : enlarged(colours, std::max<int64_t>(1, 320 / counts.size(0))))
      .unsqueeze(0);
}

}  // namespace metrics
