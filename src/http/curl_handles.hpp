#pragma once

// This header is only for the few files that drive libcurl themselves.

#include <memory>
#include <string>
#include <vector>

#include <curl/curl.h>

namespace infersweep {

struct CurlDeleter {
  void operator()(CURL* handle) const { curl_easy_cleanup(handle); }
  void operator()(curl_slist* list) const { curl_slist_free_all(list); }
};

using CurlHandle = std::unique_ptr<CURL, CurlDeleter>;
using CurlHeaders = std::unique_ptr<curl_slist, CurlDeleter>;

/// Returns a handle for `url` with the settings that every transfer shares.
CurlHandle make_curl_handle(const std::string& url);

/// Returns a request's headers. `bearer_token` may be empty. `given` replace ours of the same name.
CurlHeaders make_curl_headers(bool json_body, const std::string& bearer_token,
                              const std::vector<std::string>& given);

}  // namespace infersweep
