// The `[[package]]` tables of a manifest's file. A release's wheels for several Pythons are one
// table: the one that was measured, and the name, hash and size of each other under `wheels`.
#pragma once

#include <string>
#include <vector>

#include "manifest/record.hpp"

namespace envctl {

inline constexpr uint64_t kManifestFormat = 3;

/// The record of another wheel of the same release, which shares what was measured.
Record for_other_wheel(Record measured, std::string file, std::string sha256, uint64_t size);

/// Whether two wheels of one release differ only in the Python that they are for.
bool differ_only_in_python(std::string_view file, std::string_view other);

/// `record` is what `read_record` made of `table`. Returns it, and one for each of its `wheels`.
std::vector<Record> with_other_wheels(Record record, const Toml& table);

/// A whole file. The same records always give the same text.
std::string format_record_file(std::vector<Record> records);

}  // namespace envctl
