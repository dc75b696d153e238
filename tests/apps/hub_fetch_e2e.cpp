// hf:// addresses, against a hub and a file store on the loopback interface.
#include <httplib.h>

#include <list>
#include <mutex>

#include "image/image.h"
#include "support/process.h"

namespace graft::core {
namespace {

/// It has the model "me/net". As the real one does, it leaves large files to a
/// store at another origin.
class LoopbackHub : public Workspace {
 protected:
  struct Served {
    std::string content;
    std::string checksum;
  };

  void SetUp() override {
    hub_.Get(".*", [this](const httplib::Request& request, httplib::Response& response) {
      const std::scoped_lock lock(mutex_);
      hub_tokens.insert(request.get_header_value("Authorization"));
      ++requests;
      answer(request, response);
    });
    store_.Get("/(.*)", [this](const httplib::Request& request, httplib::Response& response) {
      const std::scoped_lock lock(mutex_);
      store_tokens.insert(request.get_header_value("Authorization"));
      downloads.push_back(request.matches[1].str() + request.get_header_value("Range"));
      response.set_header("ETag", "\"no checksum\"");
      response.set_content(files.at(request.matches[1]).content, "application/octet-stream");
    });
    hub_url_ = str("http://127.0.0.1:", hub_.bind_to_any_port("127.0.0.1"));
    store_url_ = str("http://127.0.0.1:", store_.bind_to_any_port("127.0.0.1"));
    for (httplib::Server* server : {&hub_, &store_}) {
      threads_.emplace_back([server] { server->listen_after_bind(); });
      server->wait_until_ready();
    }
    serve("config.json", R"({"image_size": 8})");
    serve("preprocessor_config.json", "{}");
    serve("model.safetensors", "the weights");
    serve("pytorch_model.bin", "the weights, pickled");
    serve("README.md", "words");
  }
  void TearDown() override { stop_hub(); }
  void stop_hub() {
    hub_.stop();
    store_.stop();
    threads_.clear();
  }

  static bool is_large(const std::string& name) { return !name.ends_with(".json"); }

  void serve(const std::string& name, const std::string& content) {
    here.write("content", is_large(name) ? content : str("blob ", content.size(), '\0', content));
    const std::string printed = run({is_large(name) ? "sha256sum" : "sha1sum", "content"}).out;
    files[name] = {content, printed.substr(0, printed.find(' '))};
  }

  /// Nothing of the user's own settings for the hub is left.
  Words settings(const Words& more = {}) const {
    return Words{"HF_ENDPOINT=" + hub_url_, "HF_HOME=hf",        "HF_HUB_CACHE=",
                 "HUGGINGFACE_HUB_CACHE=",  "HF_TOKEN=",         "HF_TOKEN_PATH=",
                 "HF_HUB_OFFLINE=",         "no_proxy=127.0.0.1"} +
           more;
  }
  static Words fetch_command(const std::string& address = "hf://me/net") {
    return {build_dir() / "bin/graft-fetch", address};
  }
  Outcome fetch(const std::string& address = "hf://me/net", const Words& more = {}) const {
    return run(fetch_command(address), settings(more));
  }

  fs::path cached() const { return here / "hf/hub/models--me--net"; }
  fs::path snapshot() const { return cached() / "snapshots" / commit; }
  Words in_snapshot() const {
    Words names;
    for (const fs::path& file : list_folder(snapshot())) names.push_back(file.filename());
    return names;
  }

  std::map<std::string, Served> files;
  std::string commit = std::string(40, 'a');
  std::string gate;  ///< The token without which the model is refused, if any.
  std::set<std::string> hub_tokens;
  std::set<std::string> store_tokens;
  Words downloads;
  int requests = 0;

 private:
  void answer(const httplib::Request& request, httplib::Response& response) const {
    const auto refuse = [&](int status, const char* code) {
      response.status = status;
      response.set_header("X-Error-Code", code);
    };
    const std::string start = "/me/net/resolve/";
    const Words parts = split(request.target.substr(std::min(start.size(), request.target.size())), '/');
    if (request.target.starts_with("/old/net/")) {
      response.set_redirect("/me" + request.target.substr(4), 307);
    } else if (!request.target.starts_with(start)) {
      refuse(401, "RepoNotFound");
    } else if (!gate.empty() && request.get_header_value("Authorization") != "Bearer " + gate) {
      refuse(401, "GatedRepo");
    } else if (parts[0] != "main" && parts[0] != "refs%2Fpr%2F1" && parts[0] != commit) {
      refuse(404, "RevisionNotFound");
    } else {
      response.set_header("X-Repo-Commit", commit);
      if (files.contains(parts[1])) {
        send(parts[1], response);
      } else {
        refuse(404, "EntryNotFound");
      }
    }
  }

  void send(const std::string& name, httplib::Response& response) const {
    const Served& file = files.at(name);
    response.set_header(is_large(name) ? "X-Linked-Etag" : "ETag", str('"', file.checksum, '"'));
    if (is_large(name)) {
      response.set_redirect(str(store_url_, '/', name));
    } else {
      response.set_content(file.content, "application/json");
    }
  }

  httplib::Server hub_;
  httplib::Server store_;
  std::string hub_url_;
  std::string store_url_;
  std::mutex mutex_;
  std::vector<std::jthread> threads_;
};

TEST_F(LoopbackHub, OnlyWhatIsReadGoesIntoTheHubsLayout) {
  EXPECT_EQ(run(graft_command({"fetch", "hf://me/net"}), settings()).out, str(snapshot(), '\n'));
  EXPECT_THAT(in_snapshot(), ElementsAre("config.json", "model.safetensors", "preprocessor_config.json"));
  for (const std::string& name : in_snapshot()) {
    EXPECT_EQ(fs::read_symlink(snapshot() / name), "../../blobs/" + files[name].checksum);
    EXPECT_EQ(read_file(snapshot() / name), files[name].content);
  }
  EXPECT_EQ(read_file(cached() / "refs/main"), commit);

  // A new commit shares the blobs that it has not changed.
  commit = std::string(40, 'b');
  serve("config.json", "{}");
  EXPECT_EQ(fetch().out, str(snapshot(), '\n'));
  EXPECT_EQ(read_file(snapshot() / "config.json"), "{}");
  EXPECT_EQ(read_file(cached() / "refs/main"), commit);
  EXPECT_THAT(downloads, ElementsAre("model.safetensors"));

  EXPECT_TRUE(succeeds(fetch("hf://me/net@refs/pr/1")));
  EXPECT_EQ(read_file(cached() / "refs/refs/pr/1"), commit);
  EXPECT_EQ(fetch("hf://old/net", {"HF_HUB_CACHE=other"}).out,
            str(here / "other/models--old--net/snapshots" / commit, '\n'));
}

TEST_F(LoopbackHub, ShardsComeBeforeAPickle) {
  files.erase("model.safetensors");
  serve("model.safetensors.index.json", R"({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})");
  serve("1.safetensors", "one");
  EXPECT_TRUE(fails(fetch(), 2, "names the shard 2.safetensors, which the model lacks"));
  EXPECT_FALSE(fs::exists(cached() / "refs/main"));
  commit = std::string(40, 'b');
  serve("2.safetensors", "two");
  EXPECT_TRUE(succeeds(fetch()));
  EXPECT_THAT(downloads, ElementsAre("1.safetensors", "2.safetensors"));

  commit = std::string(40, 'c');
  files.erase("model.safetensors.index.json");
  EXPECT_TRUE(succeeds(fetch()));
  EXPECT_THAT(in_snapshot(), ElementsAre("config.json", "preprocessor_config.json", "pytorch_model.bin"));
  commit = std::string(40, 'd');
  files.erase("pytorch_model.bin");
  EXPECT_TRUE(fails(fetch(), 2, "has none of model.safetensors"));
}

TEST_F(LoopbackHub, DownloadsAreResumedAndChecked) {
  const fs::path blob = cached() / "blobs" / files["model.safetensors"].checksum;
  here.write(blob.string() + ".incomplete", "the w");
  EXPECT_TRUE(succeeds(fetch()));
  EXPECT_THAT(downloads, ElementsAre("model.safetensorsbytes=5-"));

  here.write(blob, "the wrights");
  here.write(blob.string() + ".incomplete", "stale");
  EXPECT_THAT(fetch().err, HasSubstr("model.safetensors is damaged"));
  EXPECT_EQ(read_file(snapshot() / "model.safetensors"), "the weights");

  for (const char* name : {"model.safetensors", "config.json"}) {
    fs::remove_all(cached());
    files[name].content += ' ';
    EXPECT_TRUE(fails(fetch(), 2, str(name, " does not have the checksum")));
    EXPECT_FALSE(fs::exists(cached() / "blobs" / files[name].checksum));
  }
}

TEST_F(LoopbackHub, OfSeveralProcessesOneDownloads) {
  std::list<Process> ranks;
  for (int rank = 0; rank < 4; ++rank) ranks.emplace_back(here.path(), fetch_command(), settings());
  for (Process& rank : ranks) EXPECT_EQ(rank.wait().out, str(snapshot(), '\n'));
  EXPECT_THAT(downloads, ElementsAre("model.safetensors"));
}

TEST_F(LoopbackHub, TheTokenGoesToTheHubAlone) {
  gate = "secret";
  EXPECT_TRUE(fails(fetch(), 2, "the model is gated"));
  hub_tokens.clear();
  here.write("hf/token", "secret\r\n");
  EXPECT_TRUE(succeeds(fetch()));
  EXPECT_THAT(hub_tokens, ElementsAre("Bearer secret"));
  EXPECT_THAT(store_tokens, ElementsAre(""));

  fs::remove_all(cached());
  EXPECT_TRUE(fails(fetch("hf://me/net", {"HF_TOKEN=another"}), 2, "wait until access is granted"));
  EXPECT_TRUE(
      fails(fetch("hf://me/net", {"HF_TOKEN=a\nHeader: b"}), 2, "HF_TOKEN must hold the token alone"));
}

TEST_F(LoopbackHub, WrongNamesAreExplained) {
  ASSERT_TRUE(succeeds(fetch()));
  EXPECT_TRUE(fails(fetch("hf://me/nett"), 2, "no such model. Did you mean 'me/net'?"));
  EXPECT_TRUE(fails(fetch("hf://me/net@v2"), 2, "no branch, tag or commit 'v2'"));
  EXPECT_THAT(list_folder(here / "hf/hub"), ElementsAre(here / "hf/hub/.locks", cached()));
  requests = 0;
  for (const char* address :
       {"hf://", "hf://net", "hf://me/net/file", "hf://../net", "hf://me/a--b", "hf://me/n?t"})
    EXPECT_TRUE(fails(fetch(address), 2, "is not of the form hf://OWNER/NAME"));
  for (const char* revision : {"", "../../x", "/tmp/x", "a//b", "a b"})
    EXPECT_TRUE(fails(fetch(str("hf://me/net@", revision)), 2, "must name a branch, a tag or a commit"));
  EXPECT_EQ(requests, 0);
}

TEST_F(LoopbackHub, TheServersNamesStayInTheCache) {
  const std::string outside = "../../../../outside";
  files.erase("model.safetensors");
  serve("model.safetensors.index.json", to_text({{"weight_map", {{"a", outside}}}}));
  EXPECT_TRUE(fails(fetch(), 2, "which is not a file beside it"));
  fs::remove_all(cached());
  files["config.json"].checksum = outside;
  EXPECT_TRUE(fails(fetch(), 2, "gives no checksum for config.json"));
  commit = outside;
  EXPECT_TRUE(fails(fetch(), 2, "does not name the right commit"));
  EXPECT_FALSE(fs::exists(cached()));
}

TEST_F(LoopbackHub, WhatIsCachedNeedsNoNetwork) {
  const Words offline{"HF_HUB_OFFLINE=1"};
  EXPECT_TRUE(fails(fetch("hf://me/net", offline), 2, "HF_HUB_OFFLINE is set, and the cache lacks it"));
  ASSERT_TRUE(succeeds(fetch()));
  requests = 0;
  EXPECT_EQ(fetch("hf://me/net", offline).out, str(snapshot(), '\n'));
  EXPECT_EQ(fetch("hf://me/net@" + commit).out, str(snapshot(), '\n'));
  EXPECT_EQ(requests, 0);

  // transformers leaves such a snapshot if it has loaded only the model.
  fs::remove(snapshot() / "preprocessor_config.json");
  EXPECT_TRUE(fails(fetch("hf://me/net", offline), 2, "the cache lacks preprocessor_config.json"));
  ASSERT_TRUE(succeeds(fetch()));

  stop_hub();
  const Outcome alone = fetch();
  EXPECT_EQ(alone.out, str(snapshot(), '\n'));
  EXPECT_THAT(alone.err, HasSubstr("using the cached hf://me/net"));
  EXPECT_TRUE(fails(fetch("hf://me/other"), 2, "cannot be reached"));
}

TEST_F(LoopbackHub, TheRecipeFineTunesAModelAndResumesWithoutIt) {
  ASSERT_TRUE(succeeds(graft({"export", smoke_config("averaging"), "--out", "base/"})));
  for (const fs::path& file : list_folder(here / "base")) serve(file.filename(), read_file(file));
  for (int i = 0; i < 24; ++i) {
    const Image picture({40, 36}, 3);
    std::ranges::fill(picture.pixels.as<uint8_t>(), static_cast<uint8_t>((i % 2 * 200) + i));
    here.write(str("photos/", i % 2 == 0 ? "dark/" : "light/", i, ".png"), encode_png(picture));
  }
  const Words command = train_command(source_dir() / "configs/averaging/finetune.yaml", "run",
                                      {"init=hf://me/net", "data.train.path=photos", "train.batch_size=4"});
  ASSERT_TRUE(succeeds(run(command + Words{"train.steps=4"}, settings())));
  EXPECT_THAT(read_file(folder("run").log(0)), HasSubstr("hf://me/net is commit " + commit));
  const Json state = read_json_object(newest("run", state_file));
  EXPECT_EQ(state["config"]["init"], "hf://me/net");
  EXPECT_EQ(state["data"]["shape.image"], Json({3, 32, 32}));
  EXPECT_EQ(read_safetensors(newest("run")).at("model.head.weight").shape(), (Shape{2, 32}));

  ASSERT_TRUE(succeeds(run(graft_command({"export", source_dir() / "configs/averaging/pretrained.yaml",
                                          "--weights", "hf://me/net@" + commit, "--out", "again/"}),
                           settings())));
  EXPECT_EQ(largest_error(read_safetensors(here / "again/model.safetensors"),
                          read_safetensors(here / "base/model.safetensors")),
            0);

  fs::remove_all(here / "hf");
  requests = 0;
  EXPECT_TRUE(succeeds(run(command + Words{"train.steps=5", "--resume", "latest"}, settings())));
  EXPECT_EQ(requests, 0);
}

}  // namespace
}  // namespace graft::core
