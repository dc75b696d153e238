#include "base/system.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <ctime>
#include <iomanip>

#include "base/error.h"
#include "base/file.h"

namespace graft::core {
namespace {

fs::path& prefix() {
  static fs::path folder;
  return folder;
}

fs::path xdg_folder(const char* variable, const char* below_home) {
  const fs::path given = environment(variable);
  if (given.is_absolute()) return given / "graft";
  const fs::path home = environment("HOME");
  return (home.empty() ? fs::path("/nonexistent") : home) / below_home / "graft";
}

}  // namespace

std::string version() { return GRAFT_VERSION; }

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

fs::path written_path(const std::string& text, const fs::path& folder) {
  return text == "~" || text.starts_with("~/") ? fs::path(environment("HOME") + text.substr(1))
                                               : folder / text;
}

void set_install_prefix(fs::path folder) { prefix() = std::move(folder); }

const fs::path& install_prefix() { return prefix(); }

fs::path share_folder() { return install_prefix() / "share/graft"; }

fs::path cache_folder() { return xdg_folder("XDG_CACHE_HOME", ".cache"); }

fs::path data_folder() { return xdg_folder("XDG_DATA_HOME", ".local/share"); }

int64_t peak_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

double wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string time_stamp() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  return str(std::put_time(&local, "%Y%m%d-%H%M%S"));
}

fs::path unused_path(const fs::path& path) {
  fs::path candidate = path;
  for (int number = 2; fs::exists(candidate); ++number) candidate = str(path, '-', number);
  return candidate;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

int run_program(std::vector<std::string> arguments, const fs::path& folder, std::string* output) {
  const std::vector<char*> argv = pointers_to(arguments);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  const File captured(output == nullptr ? -1 : memfd_create("output", MFD_CLOEXEC), "a program's output");
  if (output != nullptr) posix_spawn_file_actions_adddup2(&actions, captured.descriptor(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  sigset_t none;  // This thread may block signals, but Ctrl-C is to end the program.
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) return 127;

  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) throw Error("cannot wait for ", arguments[0], ": ", system_reason(errno));
  }
  if (output != nullptr) *output = captured.read_at(0, captured.size());
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace graft::core
