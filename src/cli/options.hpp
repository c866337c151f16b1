// Options that several commands share.
#pragma once

#include <vector>

#include "cli/command.hpp"
#include "manifest/manifest.hpp"
#include "spec/target.hpp"

namespace envctl::cli {

Option json_option();
Option env_option();
Option prefix_option();
Option generation_option();

Option manifest_option();
/// The built-in manifest and the folders of `--manifest`.
Manifest stated_manifest(const Arguments& arguments, Arch arch = kHostArch);

/// `--target`, `--gpu`, `--driver` and `--glibc`.
std::vector<Option> target_options();
/// What those options state; nothing is probed. Several target files merge, and the rest override.
Target stated_target(const Arguments& arguments);

std::vector<Option> operator+(std::vector<Option> first, const std::vector<Option>& second);

}  // namespace envctl::cli
