// Opening a config's `data` section with the bundled plugins, for the tests of tables.
#pragma once

#include "data/data_sets.h"
#include "data/source_options.h"
#include "support/support.h"

namespace graft::core {

class TableData : public ::testing::Test {
 protected:
  void SetUp() override { setenv("XDG_CACHE_HOME", (here / ".cache").c_str(), 1); }

  /// `yaml` is the content of the section.
  DataSets& open(const std::string& yaml, const DataHistory& history = {}) {
    const Node tree = parse_yaml(str("data: {", yaml, '}'), "test", here.path());
    Config& config = configs_.emplace_back(tree);
    config.add_defaults(inherited_source(tree));
    DataSets& data = opened_.emplace_back(config.root()["data"], registry_, history);
    config.reject_unknown();
    return data;
  }
  const Dataset& training(const std::string& options) { return open(str("train: {", options, '}')).train(); }
  std::string refusal(const std::string& options) {
    return input_error([&] { training(options); });
  }

  static std::string png(Size size, const std::function<int(int64_t, int64_t)>& level) {
    const Image image(size, 1);
    for (int64_t y = 0; y < size.height; ++y) {
      for (int64_t x = 0; x < size.width; ++x) image.row(y)[x] = static_cast<uint8_t>(level(x, y));
    }
    return encode_png(image);
  }
  static std::string plain_png(int level) {
    return png({4, 4}, [&](int64_t /*x*/, int64_t /*y*/) { return level; });
  }

  static Arrays everything(const Dataset& data) { return plain_batch(data, Key(0), {0, data.size()}).fields; }
  template <class T>
  static std::vector<T> field(const Dataset& data, const std::string& name) {
    return values_of<T>(everything(data).at(name));
  }
  static std::vector<std::string> names(const Dataset& data) {
    std::vector<std::string> all(static_cast<size_t>(data.size()));
    for (int64_t index = 0; std::string& name : all) name = data.name_of(index++);
    return all;
  }
  static ClassNames classes(const Dataset& data) { return data.description().at("classes"); }

  Scratch here;

 private:
  Registry registry_{{build_dir() / "lib/graft/plugins"}};
  std::list<Config> configs_;
  std::list<DataSets> opened_;
};

}  // namespace graft::core
