#include "common/progress_bar.h"

#include <indicators/progress_bar.hpp>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "base/system.h"
#include "common/console.h"

namespace graft::core {
namespace {

constexpr size_t bar_width = 16;

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

struct ProgressBar::Drawing {
  // Drawn into a string first: the library pads to the width of standard output, which may be a pipe.
  std::ostringstream text;
  indicators::ProgressBar bar{indicators::option::BarWidth{bar_width}, indicators::option::Stream{text}};
  Stopwatch since_drawn;
};

ProgressBar::ProgressBar() {
  if (isatty(STDERR_FILENO) == 0 || environment("TERM") == "dumb") return;
  drawing_ = std::make_unique<Drawing>();
}

ProgressBar::~ProgressBar() { console::show_status(""); }

bool ProgressBar::due() const { return visible() && drawing_->since_drawn.seconds() > 0.1; }

void ProgressBar::show(const std::string& label, int64_t done, int64_t total, const std::string& note) {
  if (!due()) return;
  drawing_->since_drawn.lap();
  // Never 100: the library would take the bar for finished, and stop drawing it.
  drawing_->bar.set_progress(
      static_cast<size_t>(std::clamp<int64_t>(100 * done / std::max<int64_t>(total, 1), 0, 99)));
  const std::string drawn = drawing_->text.str();
  drawing_->text.str("");
  const std::string line =
      str(label, ' ', drawn.substr(drawn.find('['), bar_width + 2), ' ', done, '/', total, "  ", note);
  console::show_status(line.substr(0, terminal_width() - 1));
}

}  // namespace graft::core
