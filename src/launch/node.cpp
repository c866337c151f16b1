#include "launch/node.hpp"

#include <fcntl.h>
#include <sys/statfs.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "launch/binary.hpp"
#include "launch/names.hpp"
#include "launch/system.hpp"

namespace envctl::launch {
namespace {

// A folder's owner can swap what is in it, and so can anyone who may write it, unless it is sticky.
bool keeps_owners_apart(const std::string& folder, uid_t user) {
  constexpr uid_t kUnmapped = 65534;  // Root, as seen from a user namespace.
  const auto facts = sys::status(folder);
  if (!facts || (facts->st_uid != user && facts->st_uid != 0 && facts->st_uid != kUnmapped)) {
    return false;
  }
  return (facts->st_mode & (S_IWGRP | S_IWOTH)) == 0 || (facts->st_mode & S_ISVTX) != 0;
}

bool allows_programs(const std::string& folder) {
  constexpr long kNoExec = 8;
  struct statfs facts{};
  return sys::call(SYS_statfs, folder.c_str(), &facts) != 0 || (facts.f_flags & kNoExec) == 0;
}

bool claim_folder(const std::string& path, uid_t user) {
  auto facts = sys::status(path, false);
  if (!facts) {
    sys::make_folder(path);
    facts = sys::status(path, false);
  }
  return facts && S_ISDIR(facts->st_mode) && facts->st_uid == user && (facts->st_mode & 077) == 0;
}

bool is_plain(std::string_view path) {
  return path.find_first_of(" \t\n:;'\"\\$&|<>()*?[]{}#`,=") == std::string_view::npos;
}

bool is_driver_part(std::string_view name) {
  return name.starts_with("libnvidia-") || name.starts_with("libcudadebugger") ||
         name.starts_with("libnvcuvid") || name.starts_with("libnvoptix");
}

}  // namespace

LoaderFacts examine_loader(const std::string& path) {
  const Binary loader(path);
  LoaderFacts facts{.present = static_cast<bool>(loader)};
  constexpr std::string_view kRelease = "release version ";
  // The texts are in the last read-only segment, and reading no more than that is quicker.
  const auto& segments = loader.segments();
  const auto texts = std::find_if(segments.rbegin(), segments.rend(), [](const Elf64_Phdr& each) {
    return each.p_type == PT_LOAD && (each.p_flags & PF_W) == 0;
  });
  if (texts == segments.rend()) return facts;
  const std::string bytes =
      loader.file().read(texts->p_offset, std::min(texts->p_filesz, loader.file().size()));
  facts.has_options = has(bytes, "--argv0");
  facts.has_hwcaps_mask = has(bytes, "--glibc-hwcaps-mask");
  if (const size_t at = bytes.find(kRelease); at != std::string::npos) {
    facts.version = leading_version(std::string_view(bytes).substr(at + kRelease.size()));
  } else if (const std::string real = loader.file().real_path(); name_of(real).starts_with("ld-")) {
    facts.version = leading_version(name_of(real).substr(3));  // ld-2.17.so
  }
  return facts;
}

bool is_remote(const std::string& path) {
  constexpr std::array<uint32_t, 10> kKinds{0x6969 /* NFS */,        0x0bd00bd0 /* Lustre */,
                                            0x47504653 /* GPFS */,   0x19830326 /* BeeGFS */,
                                            0x00c36400 /* CephFS */, 0xaad7aaea /* PanFS */,
                                            0x18031977 /* WekaFS */, 0xfe534d42 /* SMB */,
                                            0x01021997 /* 9P */,     0x65735546 /* FUSE */};
  struct statfs facts{};
  return sys::call(SYS_statfs, path.c_str(), &facts) == 0 &&
         std::ranges::count(kKinds, static_cast<uint32_t>(facts.f_type)) != 0;
}

std::string scratch_folder(const Environment& variables) {
  const auto user = static_cast<uid_t>(sys::call(SYS_geteuid));
  const Words parents{variables.get("SLURM_TMPDIR"), variables.get("TMPDIR"), "/tmp", "/var/tmp",
                      "/dev/shm"};
  // JIT caches hold libraries, which cannot be loaded from a file system that is mounted noexec.
  for (const bool any_will_do : {false, true}) {
    for (const std::string& parent : parents) {
      if (!parent.starts_with('/') || !is_plain(parent) || !keeps_owners_apart(parent, user))
        continue;
      if (!any_will_do && !allows_programs(parent)) continue;
      std::string path = concat({parent, parent.ends_with('/') ? "" : "/", "envctl-", decimal(user),
                                 variables.has(kSandboxVariable) ? "-sandbox" : ""});
      if (claim_folder(path, user)) return path;
    }
  }
  return "";
}

std::string visitors_mark(const std::string& root, uint64_t user) {
  return concat({"/tmp/.envctl-visit-", digest(root), "-", decimal(user)});
}

void mark_visit(const std::string& root) {
  const auto user = static_cast<uid_t>(sys::call(SYS_geteuid));
  const auto facts = sys::status(std::string(folder_of(root)));
  const bool is_shared = facts && (facts->st_uid != user || (facts->st_mode & S_IWGRP) != 0);
  if (is_shared && sys::call(SYS_faccessat, AT_FDCWD, root.c_str(), W_OK) != -EROFS)
    sys::call(SYS_mknodat, AT_FDCWD, visitors_mark(root, user).c_str(), S_IFREG | 0600, 0);
}

std::string plain_alias(const std::string& root, const std::string& scratch) {
  constexpr size_t kLongestPrefix = 255;  // What conda's binaries have room for.
  if ((is_plain(root) && root.size() <= kLongestPrefix) || scratch.empty()) return root;
  const std::string alias = concat({scratch, "/generation-", digest(root)});
  return sys::make_link(root, alias) ? alias : root;
}

std::string driver_links(const Driver& driver, const std::string& scratch) {
  if (scratch.empty()) return "";
  std::string links = concat({scratch, "/driver-", digest(driver.library + driver.version)});
  const std::string last = links + "/libcuda.so.1";
  if (sys::exists(last)) return links;
  // Ranks that race here make the same links, and the one that marks the end comes last.
  sys::make_folder(links);
  const std::string folder = driver.folder();
  for (const std::string& name : sys::list_folder(folder)) {
    if (is_driver_part(name))
      sys::make_link(concat({folder, "/", name}), concat({links, "/", name}));
  }
  const bool made =
      sys::make_link(driver.library, links + "/libcuda.so") && sys::make_link(driver.library, last);
  return made ? links : "";
}

}  // namespace envctl::launch
