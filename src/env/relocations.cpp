// Lists, for the relocator, each place where a generation holds the placeholder prefix.

#include "launch/relocations.hpp"

#include <cstring>
#include <map>

#include "base/embedded.hpp"
#include "base/fd.hpp"
#include "base/parallel.hpp"
#include "env/install_plan.hpp"
#include "launch/binary.hpp"
#include "launch/words.hpp"

namespace envctl {
std::span<const EmbeddedFile> relocator_files();
}

namespace envctl::env {
namespace {

using launch::Relocation;
using Relocations = std::vector<Relocation>;

static_assert(launch::kRelocatedPrefix == store::kPlaceholderPrefix);

// A row for the first placeholder of each string that is loaded.
Relocations strings_in(const Path& file, uint64_t room) {
  const launch::Binary binary(file.native());
  const auto& segments = binary.segments();
  const auto dynamic = std::ranges::find(segments, PT_DYNAMIC, &Elf64_Phdr::p_type);
  if (dynamic == segments.end()) return {};
  // Such a linker keeps code apart, and code is most of a large library.
  const bool has_pure_code = std::ranges::any_of(segments, [](const Elf64_Phdr& each) {
    return each.p_type == PT_LOAD && each.p_flags == PF_R;
  });
  const MappedFile mapped(file);
  Relocations rows;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_LOAD || segment.p_offset > mapped.bytes().size()) continue;
    if (has_pure_code && (segment.p_flags & PF_X) != 0) continue;
    const std::string_view bytes = mapped.bytes().substr(segment.p_offset, segment.p_filesz);
    for (size_t at = 0; at < bytes.size(); at = bytes.find('\0', at)) {
      const void* found = ::memmem(&bytes[at], bytes.size() - at, store::kPlaceholderPrefix.data(),
                                   store::kPlaceholderPrefix.size());
      if (found == nullptr) break;
      at = static_cast<const char*>(found) - bytes.data();
      rows.push_back({dynamic->p_vaddr, segment.p_vaddr + at, room});
    }
  }
  return rows;
}

Relocations strings_of(const InstallPlan& plan) {
  std::vector<const Node*> files;
  for (const auto& [path, node] : plan.tree.nodes()) {
    const bool is_elf =
        node.content == Node::Content::library || node.content == Node::Content::program;
    if (is_elf && plan.prefixed.contains(node.member)) files.push_back(&node);
  }
  std::vector<Relocations> found(files.size());
  parallel_for(files.size(), [&](size_t index) {
    const Node& node = *files[index];
    found[index] = strings_in(node.source(), plan.prefixed.at(node.member).room);
  });
  Relocations rows;
  for (const Relocations& each : found) rows.insert(rows.end(), each.begin(), each.end());
  return rows;
}

// Python's start-up support mends these as they are imported.
bool is_standard_module(const InstallPlan& plan, std::string_view path) {
  return path.ends_with(".py") && launch::is_under(path, plan.standard_library()) &&
         !launch::is_under(path, plan.site());
}

// Each path that programs open, with the file that they are to read instead.
StringMap texts_of(const InstallPlan& plan) {
  StringMap texts;
  for (const auto& [path, node] : plan.tree.nodes()) {
    if (plan.is_prefixed_text(node) && !is_standard_module(plan, path)) texts[path] = path;
  }
  for (const launch::Program& program : plan.config.programs) {
    if (!program.interpreter.empty()) texts[program.name] = program.target;
  }
  return texts;
}

}  // namespace

bool InstallPlan::is_prefixed_text(const Node& node) const {
  if (node.owner == nullptr || node.owner->source() != Source::conda_forge) return false;
  if (node.kind == Node::Kind::written) {
    return contains(node.bytes, store::kPlaceholderPrefix) &&
           node.bytes.find('\0') == std::string::npos;
  }
  const auto found = prefixed.find(node.member);
  return found != prefixed.end() && !found->second.binary;
}

bool InstallPlan::is_relocated_source(std::string_view path, const Node& node) const {
  return path.ends_with(".py") && is_prefixed_text(node) && !is_standard_module(*this, path);
}

std::string format_relocations(const InstallPlan& plan) {
  Relocations rows = strings_of(plan);
  std::string paths(1, '\0');
  const auto add_path = [&](std::string_view path) {
    const uint64_t offset = paths.size();
    paths.append(path).push_back('\0');
    return offset;
  };
  for (const auto& [path, source] : texts_of(plan)) {
    rows.push_back({launch::text_key(launch::name_of(path)), add_path(launch::folder_of(path)),
                    add_path(source)});
  }
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  const uint64_t count = rows.size();
  std::string table(reinterpret_cast<const char*>(&count), sizeof count);
  table.append(reinterpret_cast<const char*>(rows.data()), count * sizeof(Relocation));
  return table + paths;
}

void add_relocator(InstallPlan& plan) {
  if (plan.prefixed.empty() && post_link_scripts(plan).empty()) return;
  plan.tree.add(std::string(launch::kRelocatorFile),
                Node::written(nullptr, std::string(relocator_files().front().bytes())));
  plan.tree.add(std::string(launch::kRelocationsFile),
                Node::written(nullptr, format_relocations(plan)));
}

}  // namespace envctl::env
