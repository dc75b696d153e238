// The commands, the bundled plugins, and the promises that the tree makes about itself.
#include <regex>

#include "support/process.h"
#include "weights/weights.h"

namespace graft::core {
namespace {

class Commands : public Workspace {
 protected:
  /// The classifier's data, for another model of the tests.
  std::string config_for(const std::string& plugin) const {
    return here.write(plugin + ".yaml", str("extends: ", source_dir(),
                                            "/tests/plugins/classifier.yaml\nmodel: {plugin: ", plugin,
                                            "}\ntrain: {steps: 60}\noptim: {model: {lr: 0.03}}"));
  }
  double remaining_loss(const std::string& run_name, const std::string& term) const {
    return series(run_name, term).back() / series(run_name, term).front();
  }
};

TEST_F(Commands, APluginInCTrainsAndItsMistakesAreShortErrors) {
  const std::string config = config_for("plain_c");
  ASSERT_TRUE(succeeds(train(config, "run")));
  EXPECT_LT(remaining_loss("run", "loss/copy"), 0.05);
  for (const auto& [fault, cause] : std::map<std::string, std::string>{{"hook", "the moon"},
                                                                       {"operator", "aten::conv2dd"},
                                                                       {"type", "'weight' must be Tensor"},
                                                                       {"shape", "channels"}}) {
    EXPECT_TRUE(fails(train(config, fault, {"model.fault=" + fault}), 1, cause));
  }
  const Words bad{"--plugin-path", build_dir() / "tests/plugins/bad"};
  EXPECT_TRUE(fails(train(config, "x", bad + Words{"model.plugin=future"}), 2, "needs plugin ABI 1.99"));
  EXPECT_TRUE(fails(train(config, "x", bad + Words{"model.plugin=ordinary"}), 2, "is not a graft plugin"));
  EXPECT_TRUE(fails(train(config, "x", {"model.plugin=dcgann"}), 2, "lib/graft/plugins/dcgan.so"));
  EXPECT_TRUE(fails(train(config, "x", {"model.falt=1"}), 2, "Did you mean 'model.fault'?"));
  EXPECT_TRUE(fails(train(config, "x", {"train.steps=lots"}), 2, "train.steps must be a length"));
  EXPECT_TRUE(fails(train(config, "x", {"train.device=cuda:99"}), 2, "cuda:99"));
  EXPECT_TRUE(fails(graft({"trian"}), 2, "Did you mean 'train'?"));
  EXPECT_FALSE(fs::exists(here / "x"));
}

TEST_F(Commands, ARunNeverChoosesWhereCodeComesFrom) {
  here.write("private/plain_c.so", read_file(build_dir() / "tests/plugins/good/plain_c.so"));
  const Words no_path{"GRAFT_PLUGIN_PATH=:"};
  ASSERT_TRUE(succeeds(run(train_command(config_for("plain_c"), "run", {"plugin_path=private"}), no_path)));
  fs::copy(here / "private/plain_c.so", here.path());
  File::append(folder("run").config()).write(str("plugin_path: ", here / "private", '\n'));
  for (const Words& command :
       {Words{"eval", "run"}, Words{"train", "run", "--resume", "auto"}, Words{"eval", "run/config.yaml"}}) {
    EXPECT_TRUE(fails(run(graft_command(command), no_path), 2,
                      str("if you trust them, add --plugin-path ", here / "private")));
  }
  EXPECT_TRUE(succeeds(run(graft_command({"eval", "run", "--plugin-path", "private"}), no_path)));
}

TEST_F(Commands, AModelOpensAnotherAndImportsForeignNames) {
  ASSERT_TRUE(succeeds(train("classifier", "teacher")));
  ASSERT_TRUE(succeeds(train(config_for("student"), "run", {"model.teacher=teacher"})));
  EXPECT_LT(remaining_loss("run", "loss/imitation"), 0.5);

  const Array kernel = floats({192, 10}, std::vector<float>(1920, 0));
  kernel.as<float>()[1] = 5;
  write_torch_file(here / "foreign.pt", {{"module.kernel", kernel}, {"module.stray", kernel}});
  const Words start{"model.teacher=teacher", "init=foreign.pt", "optim.model.lr=0", "train.steps=1"};
  EXPECT_TRUE(
      fails(train(config_for("student"), "import", start), 2, "1 missing (model.bias); 1 extra (stray)"));
  ASSERT_TRUE(succeeds(train(config_for("student"), "import", start + Words{"init_skip=[bias, stray]"})));
  EXPECT_EQ(read_safetensors(newest("import")).at("model.weight")[1].as<float>()[0], 5);
}

TEST_F(Commands, InitLoadsWeightsWithoutResuming) {
  const Words brief{"train.steps=1", "eval.every=0", "sample.every=0"};
  const Words still = brief + Words{"seed=1", "optim.generator.lr=0", "optim.discriminator.lr=0"};
  ASSERT_TRUE(succeeds(train(smoke_config(), "first", brief)));
  ASSERT_TRUE(succeeds(graft({"export", "first", "--network", "discriminator", "--out", "d.pt"})));
  EXPECT_TRUE(read_weights(here / "d.pt").tensors.contains("main.0.weight"));
  ASSERT_TRUE(succeeds(train(smoke_config(), "by_name", still + Words{"init.generator=first"})));
  ASSERT_TRUE(succeeds(train(smoke_config(), "by_shape", still + Words{"init=d.pt"})));
  const auto kept = [&](const std::string& run_name, const std::string& network) {
    return identical(read_safetensors(newest(run_name)).at(network + ".main.0.weight"),
                     read_safetensors(newest("first")).at(network + ".main.0.weight"));
  };
  EXPECT_TRUE(kept("by_name", "generator") && !kept("by_name", "discriminator"));
  EXPECT_TRUE(kept("by_shape", "discriminator") && !kept("by_shape", "generator"));
  EXPECT_THAT(series("by_name", "step"), ElementsAre(1));

  const Words other_latent = still + Words{"init=first", "model.latent_dim=5"};
  EXPECT_TRUE(fails(train(smoke_config(), "x", other_latent), 2,
                    "generator.main.0.weight is [16, 32, 4, 4] there but [5, 32, 4, 4] here"));
  EXPECT_TRUE(succeeds(train(smoke_config(), "x", other_latent + Words{"init_skip=generator.main.0.*"})));
  EXPECT_TRUE(fails(train("classifier", "y", {"init=d.pt"}), 2, "d.pt fits the model"));
}

TEST_F(Commands, DcganHasThePublishedParameterCounts) {
  const std::map<Words, std::string> counts = {
      {{"data.train.size=32"}, "generator 1,068,928 parameters, discriminator 663,296 "},
      {{"data.train.size=64"}, "generator 3,576,704 parameters, discriminator 2,765,568 "},
      {{"data.train.size=32", "model.variant=original"},
       "generator 3,456,131 parameters, discriminator 2,638,465 "},
      {{"data.train.size=64", "model.variant=original"},
       "generator 12,673,667 parameters, discriminator 11,038,337 "},
      {{"data.train.size=128", "data.train.channels=5", "model.generator_width=1",
        "model.discriminator_width=1"},
       "generator 28,462 parameters, discriminator 3,116 "}};
  const std::string config = here.write("full.yaml",
                                        "{model: {plugin: dcgan}, data: {train: {source: synthetic}}, train: "
                                        "{steps: 1, batch_size: 2}, sample: {count: 1}}");
  for (const auto& [overrides, text] : counts) {
    const Outcome outcome = train(config, "run", overrides + Words{"--archive", "log.tensorboard=false"});
    EXPECT_TRUE(succeeds(outcome));
    EXPECT_THAT(outcome.out, HasSubstr(text));
  }
  EXPECT_TRUE(fails(train(config, "x", {"data.train.size=28"}), 2, "set data.train.size to 32 or 64"));
  EXPECT_TRUE(fails(train(config, "x", {"data.train.std=0.2"}), 2, "data.train.std must be 0.5"));
}

TEST_F(Commands, DcganTrainsOnRealData) {
  if (!fs::exists(shared_dir() / "data")) GTEST_SKIP() << "there is no " << shared_dir();
  const Words brief{"train.steps=3", "train.batch_size=8", "model.generator_width=4",
                    "model.discriminator_width=4"};
  const auto recipe = [](const char* name) { return source_dir() / "configs/dcgan" / name; };
  EXPECT_THAT(train(recipe("cifar10.yaml"), "cifar",
                    brief + Words{str("data.train.path=", shared_dir(), "/data/cifar10")})
                  .out,
              AllOf(HasSubstr("5,000 samples, 10 classes"), HasSubstr("finished")));
  const std::string photos = shared_dir() / "data/photos/train";
  ASSERT_TRUE(succeeds(run({"tar", "--sort=name", "-C", photos, "-cf", "photos.tar", "."})));
  ASSERT_TRUE(succeeds(train(recipe("imagenet64.yaml"), "loose",
                             brief + Words{"data.train.path=" + photos, "data.workers=0"})));
  ASSERT_TRUE(succeeds(
      train(recipe("imagenet64.yaml"), "shards",
            brief + Words{"data.train.source=tar", "data.train.path=photos.tar", "data.workers=4"})));
  EXPECT_EQ(newest_hash("shards"), newest_hash("loose"));
}

TEST_F(Commands, BadFilesAreReplacedOrStopTheRunAfterSaving) {
  const Words awkward{
      str("data.train={source: image_folder, size: 8, path: ", source_dir(), "/tests/inputs/images}"),
      "data.val=null", "train.batch_size=2", "train.steps=10", "data.shuffle=false"};
  const Outcome tolerant = train(smoke_config(), "run", awkward);
  ASSERT_TRUE(succeeds(tolerant));
  EXPECT_THAT(tolerant.err, AllOf(HasSubstr("truncated.jpg"), HasSubstr("zero_bytes.jpg")));
  EXPECT_EQ(series("run", "data/bad_samples").back(), 2);
  EXPECT_TRUE(fails(train(smoke_config(), "share", awkward + Words{"data.max_bad_share=0.06"}), 2,
                    "2 of the 20 samples of data.train are bad"));
  for (const std::string count : {"1", "2"}) {
    EXPECT_TRUE(fails(train(smoke_config(), count, awkward + Words{"data.on_error=stop", "--nproc", count}),
                      2, "truncated.jpg"));
    EXPECT_THAT(folder(count).checkpoints().steps(), ElementsAre(9));
  }
  ASSERT_TRUE(
      succeeds(train(smoke_config(), "1", awkward + Words{"data.on_error=replace", "--resume", "auto"})));
  EXPECT_EQ(newest_hash("1"), newest_hash("run"));

  const Json found =
      Json::parse(graft(Words{"inspect", smoke_config(), "--json", "--out", "batch.png"} + awkward).out);
  EXPECT_EQ(found["train"]["size"], 20);
  EXPECT_EQ(found["train"]["bad"].size(), 2);
  EXPECT_TRUE(fs::exists(here / "batch.png"));
}

void expect_within(const Json& got, const Json& expected, double tolerance, const std::string& where) {
  if (expected.is_number()) {
    EXPECT_NEAR(got.get<double>(), expected.get<double>(), tolerance) << where;
  } else if (expected.is_structured()) {
    ASSERT_EQ(got.size(), expected.size()) << where;
    for (const auto& [key, value] : expected.items()) {
      expect_within(expected.is_array() ? got.at(std::stoul(key)) : got.at(key), value, tolerance,
                    str(where, '.', key));
    }
  } else {
    EXPECT_EQ(got, expected) << where;
  }
}

TEST_F(Commands, InspectReadsEveryAwkwardFile) {
  const fs::path inputs = source_dir() / "tests/inputs";
  const Json readings = read_json_object(inputs / "expected.json");
  ASSERT_EQ(readings.size(), 3);
  for (const auto& [kind, files] : readings.items()) {
    for (const auto& [name, expected] : files.items()) {
      const Outcome outcome = graft({"inspect", inputs / kind / name, "--json"});
      if (expected == "error") {
        EXPECT_TRUE(fails(outcome, 2, name));
        continue;
      }
      ASSERT_TRUE(succeeds(outcome));
      for (const auto& [key, value] : expected.items()) {
        const double tolerance =
            key == "frames" ? expected.value("frames_tolerance", 0.0) : expected.value("tolerance", 1e-5);
        if (!key.ends_with("tolerance"))
          expect_within(Json::parse(outcome.out).at(key), value, tolerance, str(name, ' ', key));
      }
    }
  }
}

TEST_F(Commands, PluginsListsWithoutLoadingAndDescribes) {
  const Outcome listing = graft({"plugins", "--plugin-path", build_dir() / "tests/plugins/bad"});
  ASSERT_TRUE(succeeds(listing));
  EXPECT_THAT(listing.out, AllOf(HasSubstr("model: dcgan"), HasSubstr("cross_entropy"),
                                 HasSubstr("source: counting"), HasSubstr("needs plugin ABI 1.99")));
  EXPECT_THAT(graft({"plugins", "dcgan"}).out, AllOf(HasSubstr("model.latent_dim"), HasSubstr("default 100"),
                                                     HasSubstr("discriminator  (critic)")));
  EXPECT_EQ(Json::parse(graft({"plugins", "student", "--json"}).out)[0]["options"][0]["required"], true);
  EXPECT_THAT(graft({"plugins", "losses"}).out, HasSubstr("label_smoothing"));
}

TEST_F(Commands, UsageMistakesNameTheRemedy) {
  EXPECT_THAT(graft({"help", "train"}).out, HasSubstr("--run-dir DIR"));
  EXPECT_TRUE(fails(train(smoke_config(), "x", {"--train.steps=5"}), 2, "Config keys take no dashes"));
  EXPECT_TRUE(fails(train(smoke_config(), "x", {"--resum=a.b"}), 2, "See: graft train --help"));
  EXPECT_TRUE(
      fails(train(smoke_config(), "x", {"--resume", "last"}), 2, "takes auto, latest, best or a path"));
  EXPECT_TRUE(fails(graft({"average", "x", "--last", "2", "--out", "mean.pt"}), 2, "graft export"));
  EXPECT_TRUE(fails(graft({"plugins", "install", "absent.so", "--verbose"}), 2, "cannot read absent.so"));
}

TEST_F(Commands, TheProgramAndItsPluginsHaveTheProjectsVersion) {
  const std::string project = read_file(source_dir() / "CMakeLists.txt");
  std::smatch version;
  ASSERT_TRUE(std::regex_search(project, version, std::regex(R"(project\(graft VERSION (\S+))")));
  EXPECT_THAT(graft({"--version"}).out, ::testing::StartsWith(str("graft ", version[1], " (plugin ABI ")));
  for (const fs::path& plugin : list_folder(build_dir() / "lib/graft/plugins"))
    EXPECT_THAT(graft({"plugins"}).out, HasSubstr(str(plugin.stem(), ' ', version[1], "  ")));
}

TEST_F(Commands, BundledPluginsExportOneSymbolAndNeedOnlyTheCLibrary) {
  const std::vector<fs::path> plugins = list_folder(build_dir() / "lib/graft/plugins");
  ASSERT_GE(plugins.size(), 2);
  for (const fs::path& plugin : plugins) {
    EXPECT_EQ(run({"sh", "-c", "\"$0\" -D --defined-only \"$1\" | cut -d' ' -f3", NM, plugin}).out,
              "graft_plugin_entry\n");
    const std::string needs = run({READELF, "--dynamic", plugin}).out;
    EXPECT_THAT(needs, AllOf(HasSubstr("libc.so"), Not(HasSubstr("libtorch")), Not(HasSubstr("libc10"))));
    // Arrow's interface is C++, so a plugin that links it must share its runtime.
    EXPECT_EQ(needs.find("libstdc++") == std::string::npos, needs.find("libarrow") == std::string::npos)
        << plugin;
  }
}

TEST_F(Commands, NoLibraryIsLoadedFromTheWorkingDirectory) {
  for (const char* name : {"libstdc++.so.6", "libc10.so", "libz.so.1"}) here.write(name, "not a library");
  EXPECT_TRUE(succeeds(graft({"--version"})));
  EXPECT_TRUE(succeeds(run({build_dir() / "bin/graft-fetch"})));
}

TEST_F(Commands, TheHostNamesNoFamily) {
  for (const fs::path& family : list_folder(source_dir() / "configs")) {
    // Averaging and exporting are the host's own business, so those words count only as names in quotes.
    const std::string word = family.filename();
    const std::string name = word == "averaging" || word == "exported" ? str("[\"'`]", word, "[\"'`]") : word;
    const Outcome found = run({"grep", "-rilw", name, source_dir() / "core", source_dir() / "apps"});
    EXPECT_EQ(found.status, 1) << found.out;
  }
}

TEST_F(Commands, TheHostNamesNoBundledOptimizerScheduleMetricOrService) {
  const Words kinds{"optimizer", "schedule", "metric", "reporter"};
  Words search{"grep", "-rinw", source_dir() / "core"};
  Json components = Json::array();
  for (const Json& library : Json::parse(graft({"plugins", "--json"}).out))
    components.insert(components.end(), library.at("provides").begin(), library.at("provides").end());
  for (const Json& component : components) {
    // The host has its own use for that file format.
    if (std::ranges::count(kinds, component.at("kind").get<std::string>()) > 0 && component["name"] != "csv")
      search = search + Words{"-e", component["name"]};
  }
  ASSERT_THAT(search, ::testing::IsSupersetOf({"muon", "one_cycle", "frechet", "mlflow"}));
  const Outcome found = run(search);
  EXPECT_EQ(found.status, 1) << found.out;
}

}  // namespace
}  // namespace graft::core
