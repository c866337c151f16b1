#include "base/hash.hpp"
#include "fetch/fetch.hpp"
#include "support/archives.hpp"
#include "support/server.hpp"
#include "support/testing.hpp"

namespace envctl::fetch {
namespace {

using namespace envctl::testing;
using namespace std::chrono_literals;

class Http : public ::testing::Test {
 protected:
  void fetch_from(const std::string& mirror) {
    options_.mirror = mirror;
    const Record record{.file = "a-1+x.whl", .sha256 = sha256(file_), .size = file_.size()};
    Reporter quiet;
    remove_tree(saved_);
    download({&record, 1}, folder_.path(), options_, quiet);
    EXPECT_EQ(sha256_file(saved_), record.sha256);
  }

  std::string failure_of(const std::string& mirror) {
    std::string message = error_of([&] { fetch_from(mirror); });
    EXPECT_THAT(list_folder(saved_.parent_path()), IsEmpty());
    return message;
  }

  HttpResponse whole(const HttpRequest& request) const { return HttpResponse::of(request, file_); }

  static HttpResponse redirect(const std::string& to) {
    return {.status = 302, .body = "moved", .headers = "Location: " + to + "\r\n"};
  }

  const std::string file_ = noise(600'000);
  TempFolder folder_;
  Path saved_ = folder_.path() / "pypi/a-1+x.whl";
  Options options_{.backoff = 1ms};
  ScopedVariable direct_{"no_proxy", "127.0.0.1"};
};

TEST_F(Http, AsksForSourceSlashFile) {
  LoopbackServer server([&](const HttpRequest& request) { return whole(request); });
  fetch_from(server.url() + "/my mirror/?key=1");
  EXPECT_EQ(server.requests().at(0).target, "/my%20mirror/pypi/a-1%2Bx.whl?key=1");
}

TEST_F(Http, ResumesAsOftenAsEachTryBringsSomething) {
  for (const bool state_length : {true, false}) {
    LoopbackServer server([&](const HttpRequest& request) {
      HttpResponse response = whole(request);
      response.cut_after = 50'000;
      response.state_length = state_length;
      return response;
    });
    fetch_from(server.url());
    EXPECT_EQ(server.requests().size(), 12U);
    EXPECT_EQ(server.requests().back().range_start, 550'000U);
  }
}

TEST_F(Http, SurvivesAServerThatIgnoresRefusesOrMisplacesRanges) {
  for (const HttpResponse& to_range :
       {HttpResponse{.body = file_}, HttpResponse{.status = 416}, whole({.range_start = 400'000}),
        whole({.range_start = 7})}) {
    LoopbackServer server([&](const HttpRequest& request) {
      if (request.number == 0) return HttpResponse{.body = file_, .cut_after = 300'000};
      return request.range_start > 0 ? to_range : whole(request);
    });
    fetch_from(server.url());
  }
}

TEST_F(Http, ResumesAfterAStallAndGivesUpOnEndlessOnes) {
  options_.stall = 200ms;
  LoopbackServer once([&](const HttpRequest& request) {
    return request.number > 0 ? whole(request)
                              : HttpResponse{.body = file_, .cut_after = 10, .stall = true};
  });
  fetch_from(once.url());
  EXPECT_EQ(once.requests().at(1).range_start, 10U);

  options_.stall = 20ms;
  LoopbackServer always([&](const HttpRequest&) {
    return HttpResponse{.body = file_, .cut_after = 0, .stall = true};
  });
  EXPECT_THAT(failure_of(always.url()),
              AllOf(HasSubstr("a-1%2Bx.whl"), HasSubstr("stopped sending")));
}

TEST_F(Http, ObeysRetryAfter) {
  LoopbackServer server([&](const HttpRequest& request) {
    return request.number > 0 ? whole(request)
                              : HttpResponse{.status = 429, .headers = "Retry-After: 1\r\n"};
  });
  const auto start = std::chrono::steady_clock::now();
  fetch_from(server.url());
  EXPECT_GE(std::chrono::steady_clock::now() - start, 1s);
}

TEST_F(Http, RetriesOnlyWhatMayPass) {
  for (const auto& [status, tries] : {std::pair(503, 6U), std::pair(403, 1U)}) {
    LoopbackServer server(
        [code = status](const HttpRequest&) { return HttpResponse{.status = code}; });
    EXPECT_THAT(failure_of(server.url()), HasSubstr(std::to_string(status)));
    EXPECT_EQ(server.requests().size(), tries);
  }
}

TEST_F(Http, RefusesTheWrongBytes) {
  for (const auto& [size, said] : {std::pair(600'000, "its SHA-256 is"), std::pair(10, "cut off"),
                                   std::pair(700'000, "longer")}) {
    LoopbackServer server(
        [length = size](const HttpRequest&) { return HttpResponse{.body = noise(length, 2)}; });
    EXPECT_THAT(failure_of(server.url()), HasSubstr(said));
  }
}

TEST_F(Http, CredentialsStayWithTheirOrigin) {
  LoopbackServer other([&](const HttpRequest& request) { return whole(request); });
  LoopbackServer mirror([&](const HttpRequest& request) {
    return redirect(request.target == "/near" ? other.url() + "/far" : "/near");
  });
  fetch_from("http://me:s@cret@" + mirror.host());

  write_file(folder_.path() / "netrc", "machine 127.0.0.1 login me password s@cret\n");
  const ScopedVariable netrc("NETRC", (folder_.path() / "netrc").native());
  fetch_from(mirror.url());

  ASSERT_EQ(mirror.requests().size(), 4U);
  for (const HttpRequest& each : mirror.requests())
    EXPECT_EQ(each.authorization, "Basic bWU6c0BjcmV0");
  ASSERT_EQ(other.requests().size(), 2U);
  for (const HttpRequest& each : other.requests()) EXPECT_EQ(each.authorization, "");
}

TEST_F(Http, NoMessageHoldsACredential) {
  LoopbackServer server([](const HttpRequest&) { return HttpResponse{.status = 401}; });
  EXPECT_THAT(failure_of("http://me:sec/ret@" + server.host() + "/t/secret/x?token=secret"),
              AllOf(HasSubstr(server.host()), HasSubstr(".netrc"), Not(HasSubstr("sec"))));
  EXPECT_THAT(failure_of("ftp://me:secret@" + server.host()), Not(HasSubstr("secret")));
}

TEST_F(Http, RefusesRedirectsThatLoopOrLeaveHttp) {
  LoopbackServer loop([](const HttpRequest&) { return redirect("/again"); });
  EXPECT_THAT(failure_of(loop.url()), HasSubstr("redirects too often"));
  write_file(folder_.path() / "local", file_);
  LoopbackServer local([&](const HttpRequest&) {
    return redirect("file://" + (folder_.path() / "local").native());
  });
  EXPECT_THAT(failure_of(local.url()), HasSubstr("less secure"));
}

TEST_F(Http, UsesTheProxy) {
  LoopbackServer proxy([&](const HttpRequest& request) { return whole(request); });
  LoopbackServer mirror([](const HttpRequest&) { return HttpResponse{.status = 403}; });
  const ScopedVariable lower("no_proxy", std::nullopt);
  const ScopedVariable upper("NO_PROXY", std::nullopt);
  const ScopedVariable inherited("http_proxy", std::nullopt);
  for (const char* name : {"http_proxy", "HTTP_PROXY"}) {
    const ScopedVariable setting(name, proxy.url());
    fetch_from(mirror.url());
    EXPECT_THAT(proxy.requests().back().target, HasSubstr(mirror.url()));
  }
}

TEST_F(Http, CopiesANamedFileOrSaysThatItIsAbsent) {
  LoopbackServer server([&](const HttpRequest& request) {
    return request.target == "/builds/x" ? whole(request) : HttpResponse{.status = 404};
  });
  options_.mirror = server.url();
  EXPECT_FALSE(copy_from_mirror("builds/y", saved_, options_));
  EXPECT_THAT(error_of([&] { copy_from_mirror("builds/x", saved_, options_, sha256("")); }),
              HasSubstr("SHA-256"));
  EXPECT_FALSE(is_file(saved_));
  EXPECT_TRUE(copy_from_mirror("builds/x", saved_, options_));
  EXPECT_EQ(sha256_file(saved_), sha256(file_));

  options_.offline = true;
  EXPECT_FALSE(copy_from_mirror("builds/x", saved_, options_));
  EXPECT_EQ(server.requests().size(), 3U);
}

TEST(Redact, HidesSecretsAndKeepsTheRest) {
  EXPECT_EQ(redact("in https://me:pw@example.org/simple, and\nhttps://tok@example.org/t/abc/x?s=1"),
            "in https://***@example.org/simple, and\nhttps://***@example.org/t/***/x?***");
  EXPECT_EQ(redact("proxy me:pw@example.org:80"), "proxy ***@example.org:80");
  for (const char* plain : {"git+https://example.org/x.git@v1", "git@example.org:x", "/a/t/b?"}) {
    EXPECT_EQ(redact(plain), plain);
  }
}

}  // namespace
}  // namespace envctl::fetch
