// `graft fetch` with queries in its addresses, and against a loopback server that fails.
#include <httplib.h>

#include <mutex>

#include "support/process.h"

namespace graft::core {
namespace {

class UnsteadyServer : public Workspace {
 protected:
  void SetUp() override {
    for (int i = 0; i < 20000; ++i) content += str(i, ' ');
    here.write("content", content);
    server_.Get(".*", [this](const httplib::Request& request, httplib::Response& response) {
      const std::scoped_lock lock(mutex_);
      targets.push_back(request.target);
      ranges.push_back(request.get_header_value("Range"));
      answer(response, targets.size());
    });
    port_ = server_.bind_to_any_port("127.0.0.1");
    thread_ = std::jthread([this] { server_.listen_after_bind(); });
    server_.wait_until_ready();
  }
  void TearDown() override { server_.stop(); }

  /// Each of the files has the same content.
  Outcome fetch(const std::string& address, const Words& files = {"a.bin"}) const {
    const std::string sum = run({"sha256sum", "content"}).out.substr(0, 64);
    std::string listed;
    for (const std::string& file : files) listed += str(file, ": ", sum, ", ");
    here.write("own.yaml",
               str("mine: {files: {", listed, "}, urls: 'http://127.0.0.1:", port_, address, "'}"));
    return run(graft_command({"fetch", "mine"}), {"GRAFT_CATALOG=own.yaml", "no_proxy=127.0.0.1"});
  }

  /// Announces all of the content, and hangs up at byte `end`.
  void send_until(httplib::Response& response, size_t end) const {
    response.set_content_provider(content.size(), "text/plain",
                                  [this, end](size_t offset, size_t, httplib::DataSink& sink) {
                                    return offset < end && sink.write(content.data() + offset, end - offset);
                                  });
  }

  fs::path cached() const { return here / ".cache/graft/data/mine"; }

  std::string content;
  Words targets;
  Words ranges;
  /// Is told the number of the request, from 1.
  std::function<void(httplib::Response&, size_t)> answer = [this](httplib::Response& response, size_t) {
    send_until(response, content.size());
  };

 private:
  httplib::Server server_;
  int port_ = 0;
  std::mutex mutex_;
  std::jthread thread_;
};

TEST_F(UnsteadyServer, AQueryIsNoPartOfAName) {
  const auto asked_for = [&](const std::string& address, const Words& files) {
    fs::remove_all(cached());
    targets.clear();
    EXPECT_TRUE(succeeds(fetch(address, files)));
    return targets;
  };
  EXPECT_THAT(asked_for("/a.bin?download=1&to=x/y#top", {"a.bin"}), ElementsAre("/a.bin?download=1&to=x/y"));
  EXPECT_THAT(asked_for("/a%20b?x=1", {"a b"}), ElementsAre("/a%20b?x=1"));
  EXPECT_THAT(asked_for("/get?id=7", {"a"}), ElementsAre("/get?id=7"));
  EXPECT_THAT(asked_for("/set/?key=YQ==", {"a", "b c"}),
              ElementsAre("/set/a?key=YQ==", "/set/b%20c?key=YQ=="));
  EXPECT_THAT(asked_for("/get?file=", {"a", "b"}), ElementsAre("/get?file=a", "/get?file=b"));
}

TEST_F(UnsteadyServer, ADownloadGoesOnWhereItBrokeOff) {
  answer = [this](httplib::Response& response, size_t request) {
    if (request == 1) {
      response.status = 503;
    } else {
      send_until(response, std::min((request - 1) * 40000, content.size()));
    }
  };
  ASSERT_TRUE(succeeds(fetch("/")));
  EXPECT_THAT(ranges, ElementsAre("", "", "bytes=40000-", "bytes=80000-"));
  EXPECT_EQ(read_file(cached() / "a.bin"), content);
}

TEST_F(UnsteadyServer, TheNextRunKeepsWhatHasArrived) {
  answer = [this](httplib::Response& response, size_t request) {
    if (request == 2) {
      response.status = 404;
    } else {
      send_until(response, request == 1 ? 40000 : content.size());
    }
  };
  EXPECT_THAT(fetch("/").err, HasSubstr("404"));
  EXPECT_FALSE(fs::exists(cached() / "a.bin"));
  ASSERT_TRUE(succeeds(fetch("/")));
  EXPECT_THAT(ranges, ElementsAre("", "bytes=40000-", "bytes=40000-"));
  EXPECT_EQ(read_file(cached() / "a.bin"), content);
}

TEST_F(UnsteadyServer, AStaleBeginningIsThrownAway) {
  here.write(cached() / ".downloads/a.bin", "older");
  ASSERT_TRUE(succeeds(fetch("/")));
  EXPECT_THAT(ranges, ElementsAre("bytes=5-", ""));
  EXPECT_EQ(read_file(cached() / "a.bin"), content);
}

TEST_F(UnsteadyServer, AServerNeedNotKnowRanges) {
  answer = [this](httplib::Response& response, size_t /*request*/) {
    response.status = 200;
    response.set_chunked_content_provider("text/plain", [this](size_t, httplib::DataSink& sink) {
      sink.write(content.data(), content.size());
      sink.done();
      return true;
    });
  };
  here.write(cached() / ".downloads/a.bin", content.substr(0, 5));
  ASSERT_TRUE(succeeds(fetch("/")));
  EXPECT_THAT(ranges, ElementsAre("bytes=5-", ""));
  EXPECT_EQ(read_file(cached() / "a.bin"), content);
}

}  // namespace
}  // namespace graft::core
