#include <graft/graft.hpp>

#include <fstream>

using namespace graft;

namespace {

// It runs in a process of its own, so it may take its time. A hook that throws is called again later.
struct Journal {
  int64_t digits;
  std::ofstream file;

  explicit Journal(const Options& options)
      : digits(options.integer("digits", 4, {1, 17}, "Significant digits of each value.")) {}

  // Returns the last step that it has. With -1, a resumed run tells it the whole history again.
  int64_t start(const MapView& run) {
    file.open(run.text("folder") + "/journal.txt");
    if (!file) throw Error("cannot write journal.txt");
    file.precision(digits);
    return -1;
  }

  void metrics(int64_t step, double /*time*/, const MapView& values) {
    for (const std::string& name : values.keys())
      file << step << ' ' << name << ' ' << values.real(name) << '\n';
  }

  void flush() {
    if (!file.flush()) throw Error("cannot write journal.txt");
  }
};

}  // namespace

GRAFT_REPORTER(my_plugin, Journal, "Writes each metric on a line of journal.txt in the run folder.");
