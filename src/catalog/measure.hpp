// The facts of a record that are read from a package's files rather than taken on trust.
#pragma once

#include "manifest/manifest.hpp"
#include "spec/wheel.hpp"
#include "store/entry.hpp"

namespace envctl::catalog {

/// Adds what these ELF files under `root` show: sonames, glibc floor, GPU code, C++ string ABI, and
/// the level of each versioned API that they give or need.
void measure_binaries(Record& record, const Path& root, const Strings& files);

/// Adds the dependencies that the package states in its own files under `site`.
void read_statements(Record& record, const Manifest& manifest, const Path& site);

/// Both of the above for an unpacked wheel or conda package, its size, and the Python
/// distributions that a conda package holds.
void measure_entry(Record& record, const Manifest& manifest, const store::Entry& entry);

WheelMetadata metadata_of_wheel(const store::Entry& wheel);

/// The dependencies of a wheel, the Pythons that it is for among them. Throws if it does not run on
/// `arch`.
std::vector<Dependency> wheel_dependencies(const std::string& file, const WheelMetadata& metadata,
                                           Arch arch);

}  // namespace envctl::catalog
