#pragma once

namespace meshla::service {

enum class HttpCode {
  ok = 200,
  bad_request = 400,
  unauthorized = 401,
  not_found = 404,
  method_not_allowed = 405,
  request_timeout = 408,
  content_too_large = 413,
  unsupported_media_type = 415,
  unprocessable = 422,
  too_many_requests = 429,
  internal_error = 500,
  unavailable = 503,
  insufficient_storage = 507,
};

}  // namespace meshla::service
