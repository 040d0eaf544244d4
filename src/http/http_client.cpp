#include "http/http_client.hpp"

#include <array>
#include <cctype>
#include <exception>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/version.hpp"
#include "http/curl_handles.hpp"
#include "http/url.hpp"
#include "platform/interrupt.hpp"
#include "platform/machine.hpp"

namespace infersweep {
namespace {

constexpr std::size_t max_buffered_body = 64 * mebibyte;
constexpr long connect_timeout_seconds = 10;
constexpr long stall_timeout_seconds = 120;

struct Transfer {
  const HttpCall& call;
  HttpReply reply;
  std::exception_ptr failure;

  /// Exceptions must not cross libcurl's C frames, so callbacks park them here.
  template <class Step>
  bool guarded(const Step& step) noexcept {
    try {
      step();
      return true;
    } catch (...) {
      failure = std::current_exception();
      return false;
    }
  }
};

std::size_t receive_header(char* data, std::size_t /*one*/, std::size_t count, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  const std::string_view line = trim({data, count});
  const bool accepted = transfer.guarded([&] {
    if (line.starts_with("HTTP/")) {
      transfer.reply.status = static_cast<int>(parse_integer(split(line, ' ').at(1)).value_or(0));
      transfer.reply.headers.erase("content-length");  // It described the redirect's own body.
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      transfer.reply.headers[to_lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
    }
  });
  return accepted ? count : 0;
}

std::size_t receive_body(char* data, std::size_t /*one*/, std::size_t count, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  const bool accepted = transfer.guarded([&] {
    if (transfer.call.on_body && transfer.reply.ok()) {
      transfer.call.on_body(transfer.reply.status, {data, count});
    } else if (transfer.reply.body.append(data, count).size() > max_buffered_body) {
      fail("the reply from {} is larger than {}", transfer.call.url,
           format_bytes(max_buffered_body));
    }
  });
  return accepted ? count : 0;
}

int keep_waiting(void* context, curl_off_t /*download_total*/, curl_off_t /*downloaded*/,
                 curl_off_t /*upload_total*/, curl_off_t /*uploaded*/) {
  auto& transfer = *static_cast<Transfer*>(context);
  const bool go_on = transfer.guarded([&] {
    throw_if_interrupted();
    if (transfer.call.on_wait) {
      transfer.call.on_wait();
    }
  });
  return go_on ? 0 : 1;
}

}  // namespace

CurlHandle make_curl_handle(const std::string& url) {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  CurlHandle handle(initialised == CURLE_OK ? curl_easy_init() : nullptr);
  if (!handle) {
    fail("cannot initialise libcurl");
  }
  curl_easy_setopt(handle.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(handle.get(), CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle.get(), CURLOPT_CONNECTTIMEOUT, connect_timeout_seconds);
  curl_easy_setopt(handle.get(), CURLOPT_USERAGENT,
                   fmt::format("infersweep/{}", version()).c_str());
  // A site's http_proxy cannot reach our loopback, and would distort timings if it could.
  if (const auto parsed = Url::parse(url); parsed && parsed->skips_proxy()) {
    curl_easy_setopt(handle.get(), CURLOPT_PROXY, "");
  }
  // libcurl itself reads none of the variables that sites set for a private authority.
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    if (const auto bundle = environment_variable(name)) {
      curl_easy_setopt(handle.get(), CURLOPT_CAINFO, bundle->c_str());
    }
  }
  return handle;
}

std::vector<std::string> merge_headers(std::vector<std::string> usual,
                                       const std::vector<std::string>& given) {
  const auto name_of = [](std::string_view header) {
    return to_lower(header.substr(0, header.find(':')));
  };
  for (const std::string& header : given) {
    std::erase_if(usual, [&](const std::string& own) { return name_of(own) == name_of(header); });
  }
  usual.insert(usual.end(), given.begin(), given.end());
  return usual;
}

CurlHeaders make_curl_headers(bool json_body, const std::string& bearer_token,
                              const std::vector<std::string>& given) {
  std::vector<std::string> usual;
  if (json_body) {
    usual.emplace_back("Content-Type: application/json");
  }
  if (!bearer_token.empty()) {
    usual.push_back("Authorization: Bearer " + bearer_token);
  }
  // Without the empty Expect, libcurl waits up to a second before sending a large body.
  CurlHeaders headers(curl_slist_append(nullptr, "Expect:"));
  for (const std::string& header : merge_headers(std::move(usual), given)) {
    if (header.find_first_of("\r\n") != std::string::npos) {
      fail("an access token or a header must not contain a line break");
    }
    curl_slist_append(headers.get(), header.c_str());
  }
  return headers;
}

HttpReply http_call(const HttpCall& call) {
  Transfer transfer{.call = call};
  std::array<char, CURL_ERROR_SIZE> detail{};
  const CurlHeaders headers =
      make_curl_headers(!call.json_body.empty(), call.bearer_token, call.headers);
  const CurlHandle owner = make_curl_handle(call.url);
  CURL* handle = owner.get();
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, call.headers.empty() ? 1L : 0L);
  curl_easy_setopt(handle, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, static_cast<long>(call.timeout_seconds * 1000));
  if (call.timeout_seconds == 0) {
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, stall_timeout_seconds);
  }
  curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, receive_header);
  curl_easy_setopt(handle, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive_body);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, keep_waiting);
  curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(handle, CURLOPT_NOBODY, call.head_only ? 1L : 0L);
  if (!call.json_body.empty()) {
    curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE, static_cast<long>(call.json_body.size()));
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, call.json_body.c_str());
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST,
                     call.method.empty() ? nullptr : call.method.c_str());
  }
  if (call.first_byte > 0) {
    curl_easy_setopt(handle, CURLOPT_RANGE, fmt::format("{}-", call.first_byte).c_str());
  }

  const CURLcode result = curl_easy_perform(handle);
  if (transfer.failure) {
    std::rethrow_exception(transfer.failure);
  }
  if (result != CURLE_OK) {
    fail<NetworkError>("{}: {}", call.url,
                       detail[0] != '\0' ? detail.data() : curl_easy_strerror(result));
  }
  return std::move(transfer.reply);
}

std::string url_encode(std::string_view text) {
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::isalnum(byte) != 0 || contains("-._~", {&letter, 1})) {
      encoded += letter;
    } else {
      encoded += fmt::format("%{:02X}", byte);
    }
  }
  return encoded;
}

}  // namespace infersweep
