// `graft fetch` and the set-up's download of micromamba, against a server on the loopback interface.
#include <httplib.h>

#include "support/process.h"

namespace graft::core {
namespace {

class Download : public Workspace {
 protected:
  void SetUp() override {
    make_folder(here / "served");
    server_.set_mount_point("/", here / "served");
    url = str("http://127.0.0.1:", server_.bind_to_any_port("127.0.0.1"), '/');
    thread_ = std::jthread([this] { server_.listen_after_bind(); });
    server_.wait_until_ready();
  }
  void TearDown() override { server_.stop(); }

  std::string sha256(const std::string& file) const { return run({"sha256sum", file}).out.substr(0, 64); }

  void write_program(const std::string& name, const std::string& script) const {
    fs::permissions(here.write(name, "#!/bin/sh\n" + script), fs::perms::owner_all);
  }

  /// Two grey 8 x 8 pictures, listed in a catalogue. The `apt-get` on the path knows nothing.
  Words catalogue() const {
    using namespace std::string_literals;
    here.write("train-images-idx3-ubyte",
               "\0\0\x08\x03\0\0\0\x02\0\0\0\x08\0\0\0\x08"s + std::string(128, 'a'));
    here.write("own.yaml",
               str("tiny: {files: {train-images-idx3-ubyte.gz: ", sha256("train-images-idx3-ubyte"),
                   "}, debian_package: dataset-tiny, ", "debian_folder: installed, urls: '", url,
                   "', otherwise: Try the smoke config.}"));
    run({"gzip", "train-images-idx3-ubyte"});
    write_program("bin/apt-get", "exit 100");
    return {"GRAFT_CATALOG=own.yaml", "no_proxy=127.0.0.1", str("PATH=", here / "bin", ":/usr/bin:/bin")};
  }

  void put_data_into(const std::string& folder_name) const {
    here.write(fs::path(folder_name) / data_file, read_file(here / data_file));
  }

  const std::string data_file = "train-images-idx3-ubyte.gz";
  std::string url;

 private:
  httplib::Server server_;
  std::jthread thread_;
};

TEST_F(Download, TheFirstUseFetchesAndLaterOnesDoNot) {
  const Words variables = catalogue();
  const Words command = train_command(smoke_config(), "run",
                                      {"data.train={source: idx, dataset: tiny, size: 8}", "data.val=null",
                                       "train.batch_size=2", "train.steps=1", "--archive"});
  const Outcome nowhere = run(command, variables);
  EXPECT_EQ(nowhere.status, 2);
  EXPECT_THAT(nowhere.err, AllOf(HasSubstr("404"),
                                 HasSubstr(str("Put ", data_file, " into ", here / ".cache/graft/data/tiny")),
                                 HasSubstr("Try the smoke config.")));

  here.write("served/" + data_file, "something else");
  EXPECT_THAT(run(command, variables).err, HasSubstr("does not have the expected SHA-256"));
  EXPECT_FALSE(fs::exists(here / ".cache/graft/data/tiny" / data_file));

  put_data_into("served");
  EXPECT_TRUE(succeeds(run(command, variables)));
  fs::remove(here / "served" / data_file);
  EXPECT_TRUE(succeeds(run(command, variables)));
}

TEST_F(Download, DebianComesFirst) {
  const Words variables = catalogue();
  const auto fetched_from = [&] {
    fs::remove_all(here / ".cache");
    const Outcome outcome = run(graft_command({"fetch", "tiny"}), variables);
    return outcome.status == 0 ? outcome.err : "";
  };
  put_data_into("package/usr/share");
  // An archive of any format that holds data.tar will do for the package.
  write_program(
      "bin/apt-get",
      str("tar -C ", here / "package",
          " -czf x.tgz . && mv x.tgz data.tar.gz && tar -cf tiny.deb data.tar.gz && rm data.tar.gz"));
  EXPECT_EQ(fetched_from(), "fetching tiny from apt-get download dataset-tiny\n");
  put_data_into("installed");
  EXPECT_EQ(fetched_from(), str("fetching tiny from ", here / "installed", '\n'));
  EXPECT_TRUE(fails(run(graft_command({"fetch", "tinny"}), variables), 2, "Did you mean 'tiny'?"));
}

TEST_F(Download, FilesMayHaveAddressesOfTheirOwn) {
  here.write("served/one/a.pth", "first");
  here.write("late/b.pth", "second");
  here.write("own.yaml", str("pair: {files: {a.pth: ", sha256("served/one/a.pth"), ", b.pth: ",
                             sha256("late/b.pth"), "}, urls: ['", url, "one/a.pth', '", url, "two/b.pth']}"));
  const auto fetch = [&] {
    return run(graft_command({"fetch", "pair"}), {"GRAFT_CATALOG=own.yaml", "no_proxy=127.0.0.1"});
  };
  EXPECT_THAT(fetch().err, HasSubstr("Put b.pth into"));
  fs::rename(here / "late", here / "served/two");
  EXPECT_EQ(fetch().err, str("fetching pair from ", url, "two/b.pth\n"));
  EXPECT_EQ(read_file(here / ".cache/graft/data/pair/a.pth"), "first");
  EXPECT_EQ(read_file(here / ".cache/graft/data/pair/b.pth"), "second");
}

TEST_F(Download, SetUpChecksMicromambaAndRecoversFromAnInterruption) {
  // A path with no conda tool on it.
  if (run({"sh", "-c", "command -v curl || command -v wget"}).status != 0)
    GTEST_SKIP() << "there is neither curl nor wget";
  make_folder(here / "bin");
  run({"sh", "-c",
       "for tool in bash sh awk cat chmod curl dirname flock grep mkdir mv readlink rm sha256sum touch uname "
       "wget; do ln -s \"$(command -v $tool)\" bin/; done"});
  write_program("served/micromamba", R"(while [ "$1" != --prefix ]; do shift; done
[ ! -e "$2" ] && mkdir -p "$2/bin" && echo started >>attempts && [ -e healthy ])");
  const Words command{source_dir() / "run", "exec", "sh", "-c", "echo $CMAKE_PREFIX_PATH"};
  const Words variables{str("PATH=", here / "bin"), "no_proxy=127.0.0.1",
                        "GRAFT_MICROMAMBA_URL=" + url + "micromamba"};

  EXPECT_THAT(run(command, variables).err, HasSubstr("does not have the expected SHA-256"));
  EXPECT_FALSE(fs::exists(here / "attempts"));
  const Words trusting = variables + Words{"GRAFT_MICROMAMBA_SHA256=" + sha256("served/micromamba")};
  EXPECT_THAT(run(command, trusting).err, HasSubstr("could not create the environment"));
  here.write("healthy", "");
  for (int attempt = 0; attempt < 2; ++attempt)
    EXPECT_THAT(run(command, trusting).out, HasSubstr(here / ".cache/graft/envs"));
  EXPECT_EQ(read_file(here / "attempts"), "started\nstarted\n");
}

}  // namespace
}  // namespace graft::core
