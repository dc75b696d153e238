// Asking a running job for something, through files in its run folder.
//
//   1. The asker writes requests/<id>.asked.
//   2. The job renames it to <id>.taken. From here on, the asker can no longer withdraw it.
//   3. The job writes <id>.answer and removes <id>.taken.
//   4. The asker reads the answer and removes it.
//
// A request to stop is the file requests/stop, and its answer is that the job ends.
#pragma once

#include "checkpoint/run_folder.h"

namespace graft::core {

/// The asker's side.
class PendingRequest {
 public:
  PendingRequest(const RunFolder& run, const Json& request);
  PendingRequest(const PendingRequest&) = delete;
  PendingRequest& operator=(const PendingRequest&) = delete;
  ~PendingRequest() { withdraw(); }

  /// The answer, or null while there is none.
  Json answer() const;
  /// Returns false if the job has already taken it.
  bool withdraw() const;

 private:
  void post() const;

  fs::path stem_;
  std::string text_;
};

struct QueuedRequest {
  std::string id;
  Json content;  ///< Null if its file cannot be read.

  static void fields(auto& self, const auto& field) {
    field.required("id", self.id);
    field.required("content", self.content);
  }
};

/// The job's side. A failure to read or write these files is a warning, and never ends the run.
class RequestQueue {
 public:
  /// Throws away what was meant for an earlier job.
  explicit RequestQueue(const RunFolder& run);

  bool has_requests() const { return !waiting().empty(); }
  /// Takes the waiting requests, the oldest first.
  std::vector<QueuedRequest> take();
  void answer(const std::string& id, const Json& answer) const;

 private:
  std::vector<fs::path> waiting() const;

  fs::path folder_;
  std::set<fs::path> stuck_;  ///< Request files that could not be taken.
};

/// The asker's side of a stop. The request is withdrawn at its end.
class StopRequest {
 public:
  explicit StopRequest(RunFolder folder) : folder_(std::move(folder)) {}
  StopRequest(const StopRequest&) = delete;
  StopRequest& operator=(const StopRequest&) = delete;
  ~StopRequest();

  /// Call it until the job has ended, since one that is just starting clears the request away.
  void renew() const;

 private:
  RunFolder folder_;
};

/// The job's side of a stop.
class StopListener {
 public:
  /// Throws away a request that was meant for an earlier job.
  explicit StopListener(const RunFolder& folder);

  bool is_asked() const;

 private:
  fs::path path_;  ///< Empty if an earlier request cannot be removed.
};

}  // namespace graft::core
