// What the tests of the `exported` plugin share. make_inputs.py has made their archives and PyTorch's
// results.
#pragma once

#include "archive/zip.h"
#include "support/process.h"

namespace graft::core {

class Exported : public Workspace {
 protected:
  using Members = std::map<std::string, std::string>;

  void SetUp() override {
    fs::copy(source_dir() / "tests/exported/inputs", here.path());
    fs::copy(source_dir() / "configs/exported/smoke.pt2", here.path());
  }

  Json from_pytorch(const std::string& name) const {
    return read_json_object(here / "expected.json").at(name);
  }

  /// Writes a config for three steps of plain SGD on all of a file's samples, and returns its path.
  std::string config(const std::string& model, const std::string& data, int samples) const {
    const std::string source = str("{source: tensors, path: ", data, ".safetensors}");
    return here.write("config.yaml",
                      str("model: {plugin: exported, ", model, "}\ndata: {train: ", source, ", val: ", source,
                          ", shuffle: false}\noptim: {model: {use: sgd, lr: 0.1, momentum: 0}}\n",
                          "train: {steps: 3, threads: 1, batch_size: ", samples,
                          "}\nlog: {every: 1, tensorboard: false}\n"));
  }

  Json evaluated(const Words& arguments) const {
    const Outcome outcome = graft(Words{"eval", "--json"} + arguments);
    EXPECT_TRUE(succeeds(outcome));
    EXPECT_THAT(outcome.err, Not(HasSubstr("warning")));
    return outcome.status == 0 ? Json::parse(outcome.out) : Json::object();
  }

  static void expect_close(double got, double expected, const std::string& name) {
    EXPECT_NEAR(got, expected, 1e-5 * std::abs(expected)) << name;
  }
  static void expect_metrics(const Json& got, const Json& expected) {
    for (const auto& [name, value] : expected.items()) expect_close(got.value(name, NAN), value, name);
  }

  /// By their names below the root folder.
  Members members_of(const std::string& archive) const {
    const File file = File::read(here / archive);
    Members members;
    for (const auto& [name, member] : zip::read_directory(file)) {
      std::string& content = members[name.substr(name.find('/') + 1)] = std::string(member.size, '\0');
      zip::read_member(file, member, content.data());
    }
    return members;
  }

  void write_archive(const std::string& archive, const Members& members) const {
    File file = File::create(here / archive);
    zip::Writer writer(file);
    for (const auto& [name, content] : members) writer.add("root/" + name, content);
    writer.finish();
  }
};

}  // namespace graft::core
