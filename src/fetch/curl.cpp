#include "fetch/curl.hpp"

#include <curl/curl.h>
#include <dlfcn.h>

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "base/variables.hpp"
#include "clients/pip_settings.hpp"
#include "fetch/stream.hpp"

namespace envctl::fetch {
namespace {

// libcurl fills its buffer about ten times before it returns, and a reply's body holds all of that.
constexpr long kReceiveBytes = kChunkBytes / 8;

class Libcurl {
  template <typename Function>
  Function* load(const char* name) const {
    void* symbol = library_ != nullptr ? ::dlsym(library_, name) : nullptr;
    if (symbol == nullptr) {
      const char* cause = ::dlerror();
      throw Error("cannot load libcurl: {}", cause != nullptr ? cause : name)
          .hint("reinstall envctl, or set ENVCTL_MIRROR to a directory");
    }
    return reinterpret_cast<Function*>(symbol);
  }

  void* library_ = ::dlopen("libcurl.so.4", RTLD_LAZY | RTLD_LOCAL);

 public:
// NOLINTBEGIN(bugprone-macro-parentheses): it declares a member
#define ENVCTL_CURL(name) \
  decltype(::curl_##name)* name = load<decltype(::curl_##name)>("curl_" #name)
  // NOLINTEND(bugprone-macro-parentheses)
  ENVCTL_CURL(global_init);
  ENVCTL_CURL(easy_init);
  ENVCTL_CURL(easy_setopt);
  ENVCTL_CURL(easy_getinfo);
  ENVCTL_CURL(easy_strerror);
  ENVCTL_CURL(easy_cleanup);
  ENVCTL_CURL(url);
  ENVCTL_CURL(url_get);
  ENVCTL_CURL(url_set);
  ENVCTL_CURL(url_cleanup);
  ENVCTL_CURL(free);
  ENVCTL_CURL(multi_init);
  ENVCTL_CURL(multi_add_handle);
  ENVCTL_CURL(multi_remove_handle);
  ENVCTL_CURL(multi_perform);
  ENVCTL_CURL(multi_poll);
  ENVCTL_CURL(multi_info_read);
  ENVCTL_CURL(multi_cleanup);
#undef ENVCTL_CURL

  Libcurl() { global_init(CURL_GLOBAL_DEFAULT); }
};

const Libcurl& libcurl() {
  static const Libcurl library;
  return library;
}

class UrlParts {
 public:
  bool set(CURLUPart part, const std::string& text, unsigned flags = 0) {
    return libcurl().url_set(handle_.get(), part, text.c_str(), flags) == CURLUE_OK;
  }

  std::string get(CURLUPart part, unsigned flags = 0) const {
    char* text = nullptr;
    libcurl().url_get(handle_.get(), part, &text, flags);
    const std::unique_ptr<char, void (*)(void*)> owner(text, libcurl().free);
    return text != nullptr ? text : "";
  }

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> handle_{libcurl().url(), libcurl().url_cleanup};
};

const char* text_or_null(const std::optional<std::string>& text) {
  return text ? text->c_str() : nullptr;
}

}  // namespace

std::optional<Url> Url::parse(const std::string& address, std::string_view name) {
  UrlParts parts;
  if (!parts.set(CURLUPART_URL, replace_all(with_encoded_login(address), " ", "%20")))
    return std::nullopt;
  const std::string scheme = parts.get(CURLUPART_SCHEME), path = parts.get(CURLUPART_PATH);
  if (scheme != "http" && scheme != "https") return std::nullopt;
  if (!name.empty())
    parts.set(CURLUPART_PATH,
              path.substr(0, path.find_last_not_of('/') + 1) + "/" + percent_encode(name, "/"));
  return Url{fmt::format("{}://{}:{}", scheme, lower(parts.get(CURLUPART_HOST)),
                         parts.get(CURLUPART_PORT, CURLU_DEFAULT_PORT)),
             parts.get(CURLUPART_URL)};
}

struct Connection::State {
  const Libcurl& curl = libcurl();
  std::unique_ptr<CURLM, decltype(curl.multi_cleanup)> multi{curl.multi_init(), curl.multi_cleanup};
  std::unique_ptr<CURL, decltype(curl.easy_cleanup)> easy{nullptr, curl.easy_cleanup};
  std::array<char, CURL_ERROR_SIZE> message{};
  Reply reply;

  template <typename Value>
  void set(CURLoption option, Value value) {
    curl.easy_setopt(easy.get(), option, value);
  }

  template <typename Value>
  Value info(CURLINFO what) {
    Value value{};
    curl.easy_getinfo(easy.get(), what, &value);
    return value;
  }

  void trust_the_site() {
    // The library's built-in path is that of the machine that built it.
    const auto bundle = clients::certificate_bundle();
    const auto folder = variable("SSL_CERT_DIR");
    for (const auto option : {CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO})
      set(option, text_or_null(bundle));
    for (const auto option : {CURLOPT_CAPATH, CURLOPT_PROXY_CAPATH})
      set(option, text_or_null(folder));
  }

  void read_header(std::string_view line) {
    const auto [name, value] = split_once(line, ":");
    if (line.empty()) {
      const auto status = static_cast<int>(info<long>(CURLINFO_RESPONSE_CODE));
      if (status >= 200) reply.status = status;
    } else if (lower(name) == "content-length") {
      reply.length = parse_number(trim(value));
    } else if (lower(name) == "content-range") {
      reply.range_start = parse_number(split_once(split_once(trim(value), " ").second, "-").first);
    }
  }

  void finish(CURLcode result) {
    reply.ended = true;
    if (result != CURLE_OK) {
      reply.failure = redact(message[0] != '\0' ? message.data() : curl.easy_strerror(result));
    }
    reply.untrusted =
        result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
    if (const char* location = info<char*>(CURLINFO_REDIRECT_URL)) reply.location = location;
    reply.retry_after = std::chrono::seconds(info<curl_off_t>(CURLINFO_RETRY_AFTER));
  }

  // No exception may cross libcurl; a short count makes it fail the transfer.
  template <bool kHeader>
  static size_t receive(char* data, size_t /*one*/, size_t count, void* self) noexcept {
    try {
      State& state = *static_cast<State*>(self);
      if constexpr (kHeader) {
        state.read_header(trim({data, count}));
      } else {
        state.reply.body.append(data, count);
      }
      return count;
    } catch (const std::exception&) {
      return 0;
    }
  }
};

Connection::Connection() : state_(std::make_unique<State>()) {}

Connection::~Connection() {
  stop();
}

void Connection::get(const Url& url, uint64_t from, const Url& home) {
  stop();
  State& state = *state_;
  // A new handle, so that no credential is left from the last request. Connections are the multi's.
  state.easy.reset(state.curl.easy_init());
  if (!state.multi || !state.easy) throw std::bad_alloc();
  state.reply = {};
  state.message[0] = '\0';
  state.set(CURLOPT_URL, url.text.c_str());
  state.set(CURLOPT_USERAGENT, "envctl");
  state.set(CURLOPT_NOSIGNAL, 1L);
  state.set(CURLOPT_BUFFERSIZE, kReceiveBytes);
  state.set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  state.set(CURLOPT_ERRORBUFFER, state.message.data());
  state.set(CURLOPT_HEADERFUNCTION, &State::receive<true>);
  state.set(CURLOPT_HEADERDATA, &state);
  state.set(CURLOPT_WRITEFUNCTION, &State::receive<false>);
  state.set(CURLOPT_WRITEDATA, &state);
  if (from > 0) state.set(CURLOPT_RANGE, fmt::format("{}-", from).c_str());
  if (url.origin == home.origin) {
    UrlParts login;
    login.set(CURLUPART_URL, home.text);
    if (const std::string user = login.get(CURLUPART_USER, CURLU_URLDECODE); !user.empty()) {
      state.set(CURLOPT_USERNAME, user.c_str());
      state.set(CURLOPT_PASSWORD, login.get(CURLUPART_PASSWORD, CURLU_URLDECODE).c_str());
    }
    state.set(CURLOPT_NETRC, static_cast<long>(CURL_NETRC_OPTIONAL));
    state.set(CURLOPT_NETRC_FILE, text_or_null(variable("NETRC")));
  }
  // libcurl reads every proxy variable but this one, which pip and conda honour.
  if (!url.is_secure() && !variable("http_proxy")) {
    state.set(CURLOPT_PROXY, text_or_null(variable("HTTP_PROXY")));
  }
  state.trust_the_site();
  state.curl.multi_add_handle(state.multi.get(), state.easy.get());
}

Reply& Connection::advance() {
  State& state = *state_;
  int count = 0;
  if (state.curl.multi_perform(state.multi.get(), &count) != CURLM_OK) {
    state.finish(CURLE_OUT_OF_MEMORY);
  } else if (const CURLMsg* done = state.curl.multi_info_read(state.multi.get(), &count)) {
    state.finish(done->data.result);
  }
  return state.reply;
}

void Connection::wait(std::chrono::milliseconds at_most) {
  state_->curl.multi_poll(state_->multi.get(), nullptr, 0, static_cast<int>(at_most.count()),
                          nullptr);
}

void Connection::stop() {
  if (state_->easy) state_->curl.multi_remove_handle(state_->multi.get(), state_->easy.get());
  state_->easy.reset();
}

}  // namespace envctl::fetch
