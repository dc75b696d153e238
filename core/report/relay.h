// What a job and the process of one of its reporters say to each other, over the socket that is that
// process's standard input. Each message is a JSON object on a line.
//
//   To the process, first:  {"setup": a ReporterSetup, "folder", "step", "reported_step", "config"}
//   and then:               {"metrics": step, "time"}   metrics.jsonl now has the lines up to this step
//                           {"artefact": path, "step", "kind"}
//   and last:               {"finish": state}
//   To the job:             {"level", "line"}           for its log
#pragma once

#include "base/file.h"
#include "base/json_fields.h"

namespace graft::core {

/// The argument that makes `graft` such a process.
inline constexpr std::string_view relay_argument = "--relay-reports";

/// One entry of log.reporters.
struct ReporterSetup {
  std::string name;
  std::string library;  ///< The job's own copy.
  Json options;

  bool operator==(const ReporterSetup&) const = default;

  static void fields(auto& self, const auto& field) {
    field.required("name", self.name);
    field.required("library", self.library);
    field.required("options", self.options);
  }
};

/// One end of the socket. Only wait() ever waits.
class MessageSocket {
 public:
  explicit MessageSocket(File socket) : socket_(std::move(socket)) {}

  void send(const Json& message);
  /// Passes on what it can of the messages that are sent, and returns those that have come.
  std::vector<Json> exchange();
  /// Returns once exchange() has something to do, or after this long.
  void wait(double seconds) const;

  size_t unsent_bytes() const { return unsent_.size(); }
  /// Whether the other side has gone.
  bool is_closed() const { return is_closed_; }

 private:
  File socket_;
  std::string unsent_;
  std::string unread_;
  bool is_closed_ = false;
};

}  // namespace graft::core
