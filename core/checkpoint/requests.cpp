#include "checkpoint/requests.h"

#include <unistd.h>

#include <cmath>

#include "base/log.h"
#include "base/system.h"

namespace graft::core {
namespace {

constexpr const char* asked = ".asked";
constexpr const char* taken = ".taken";
constexpr const char* answered = ".answer";

fs::path with_ending(const fs::path& stem, const char* ending) { return str(stem, ending); }

fs::path stop_file(const RunFolder& folder) { return folder.requests() / "stop"; }

}  // namespace

PendingRequest::PendingRequest(const RunFolder& run, const Json& request)
    : stem_(run.requests() / str(std::llround(wall_time() * 1e6), '-', getpid())), text_(to_text(request)) {
  post();
}

void PendingRequest::post() const {
  try {
    make_folder(stem_.parent_path());
    write_file(with_ending(stem_, asked), text_, /*durable=*/false);
  } catch (const Error& error) {
    throw InputError("cannot ask the job: ", error.what());
  }
}

Json PendingRequest::answer() const {
  // In the order in which the files come to be, so that one of them is seen.
  if (fs::exists(with_ending(stem_, asked))) return nullptr;
  const bool in_work = fs::exists(with_ending(stem_, taken));
  Json reply = read_json_object(with_ending(stem_, answered));
  if (reply.is_null() && !in_work) post();  // A job that was just starting has cleared it away.
  std::error_code ignored;
  if (!reply.is_null()) fs::remove(with_ending(stem_, answered), ignored);
  return reply;
}

bool PendingRequest::withdraw() const {
  std::error_code ignored;
  return fs::remove(with_ending(stem_, asked), ignored);
}

RequestQueue::RequestQueue(const RunFolder& run) : folder_(run.requests()) {
  std::error_code ignored;
  fs::create_directory(folder_, ignored);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, ignored)) {
    const fs::path ending = entry.path().extension();
    if ((ending == asked || ending == taken) && !fs::remove(entry, ignored)) stuck_.insert(entry);
  }
}

std::vector<fs::path> RequestQueue::waiting() const {
  std::vector<fs::path> paths;
  std::error_code failure;
  for (fs::directory_iterator entry(folder_, failure); !failure && entry != fs::directory_iterator();
       entry.increment(failure)) {
    if (entry->path().extension() == asked && !stuck_.contains(*entry)) paths.push_back(*entry);
  }
  std::ranges::sort(paths);
  return paths;
}

std::vector<QueuedRequest> RequestQueue::take() {
  std::vector<QueuedRequest> requests;
  for (const fs::path& path : waiting()) {
    const fs::path claimed = fs::path(path).replace_extension(taken);
    std::error_code failure;
    fs::rename(path, claimed, failure);
    if (!failure) {
      requests.push_back(
          {path.stem(), fs::is_regular_file(claimed, failure) ? read_json_object(claimed) : Json()});
    } else if (failure != std::errc::no_such_file_or_directory) {
      log::warn("cannot take the request ", path, ": ", failure.message());
      stuck_.insert(path);
    }
  }
  return requests;
}

void RequestQueue::answer(const std::string& id, const Json& answer) const {
  try {
    write_file(with_ending(folder_ / id, answered), to_text(answer), /*durable=*/false);
    std::error_code ignored;
    fs::remove(with_ending(folder_ / id, taken), ignored);
  } catch (const Error& error) {
    log::warn("cannot answer a request: ", error.what());
  }
}

StopRequest::~StopRequest() {
  std::error_code ignored;
  fs::remove(stop_file(folder_), ignored);
}

void StopRequest::renew() const {
  // A job that fails before it has begun its run removes the folder, which must then stay away.
  if (fs::exists(stop_file(folder_)) || !(folder_.holds_run() || fs::exists(folder_.requests()))) return;
  try {
    make_folder(folder_.requests());
    File::create(stop_file(folder_)).close();
  } catch (const Error& error) {
    throw InputError("cannot ask the job: ", error.what());
  }
}

StopListener::StopListener(const RunFolder& folder) : path_(stop_file(folder)) {
  std::error_code failure;
  fs::create_directory(folder.requests(), failure);
  fs::remove(path_, failure);
  if (failure) path_.clear();
}

bool StopListener::is_asked() const {
  std::error_code ignored;
  return fs::exists(path_, ignored);
}

}  // namespace graft::core
