#include "check/conda_records.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/json.hpp"
#include "check/text_search.hpp"

namespace envctl::check {
namespace {

// Takes in the strings under one key of the top level, and then stops the parser.
struct StringsUnder : nlohmann::json_sax<Json> {
  bool key(string_t& name) override {
    return depth != 1 || !std::exchange(is_inside, name == wanted);
  }
  bool string(string_t& text) override {
    if (is_inside) found.push_back(text);
    return true;
  }
  bool start_object(size_t /*size*/) override { return ++depth > 0; }
  bool end_object() override { return --depth > 0; }
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_array(size_t /*size*/) override { return true; }
  bool end_array() override { return true; }
  bool parse_error(size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

  std::string_view wanted;
  Strings found;
  int depth = 0;
  bool is_inside = false;
};

}  // namespace

Strings CondaRecord::strings(std::string_view key) const {
  StringsUnder reader;
  reader.wanted = key;
  Json::sax_parse(json.bytes(), &reader);
  return std::move(reader.found);
}

bool CondaRecord::lists(std::string_view file) const {
  return has_text(json.bytes(), fmt::format("\"{}\"", file));
}

bool CondaRecord::depends_on(std::string_view package) const {
  return std::ranges::any_of(strings("depends"), [&](std::string_view spec) {
    return split_once(spec, " ").first == package;
  });
}

std::vector<CondaRecord> read_conda_records(const Path& prefix) {
  std::vector<CondaRecord> records;
  for (const std::string& file : list_folder(prefix / "conda-meta")) {
    const Path path = prefix / "conda-meta" / file;
    if (!file.ends_with(".json") || !is_file(path) || ::access(path.c_str(), R_OK) != 0) continue;
    // NAME-VERSION-BUILD.json
    const std::string stem = file.substr(0, file.rfind('-'));
    const size_t dash = stem.rfind('-');
    records.push_back({stem.substr(0, dash), stem.substr(dash + 1), MappedFile(path)});
  }
  return records;
}

}  // namespace envctl::check
