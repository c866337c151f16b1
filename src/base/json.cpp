#include "base/json.hpp"

#include "base/error.hpp"

namespace envctl {

Json parse_json(std::string_view text, std::string_view origin) {
  constexpr int kMaxDepth = 64;
  try {
    return Json::parse(text, [&](int depth, Json::parse_event_t, const Json&) {
      if (depth > kMaxDepth) throw Error("`{}` is nested deeper than {} levels", origin, kMaxDepth);
      return true;
    });
  } catch (const Json::exception& error) {
    throw Error("`{}` is not valid JSON: {}", origin, error.what());
  }
}

std::string format_json(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace envctl
