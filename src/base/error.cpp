#include "base/error.hpp"

#include <sys/statvfs.h>

#include <new>
#include <system_error>

namespace envctl {
namespace {

std::string_view hint_for(int code) {
  switch (code) {
    case ENOSPC:
      return "free some room (`envctl gc` trims the store), or put ENVCTL_CACHE on a larger disk";
    case EDQUOT:
      return "your quota of bytes or of files (EDQUOT) is used up: run `envctl gc`, or move the "
             "project and ENVCTL_CACHE to a file system with room";
    case EACCES:
    case EPERM:
    case EROFS:
      return "check its owner and permissions, or choose a directory of your own";
    case EMFILE:
      return "raise the limit on open files with `ulimit -n`";
    case EAGAIN:
    case ENOMEM:
      return "this node limits processes or memory: set ENVCTL_JOBS=1, or use a compute node";
    default:
      return "";
  }
}

// `df` then shows room to spare. Other threads may have freed a few by now.
bool is_out_of_inodes(Path path) {
  struct statvfs disk{};
  while (::statvfs(path.c_str(), &disk) != 0) {
    if (!path.has_relative_path()) return false;
    path = path.parent_path();
  }
  return disk.f_files != 0 && disk.f_favail < 32 && disk.f_bavail > disk.f_favail;
}

}  // namespace

Error os_error(std::string_view action, const Path& path, int code) {
  Error error("cannot {} `{}`: {}", action, path, std::generic_category().message(code));
  error.code_ = code;
  error.hint_ = hint_for(code);
  if (code == ENOSPC || code == EDQUOT) error.kind_ = Error::Kind::outage;
  if (code == ENOSPC && is_out_of_inodes(path)) {
    error.message_ += " (the file system has no inodes left: it limits the number of files)";
    error.hint_ =
        "delete files there (`envctl gc` removes old generations), or use another file "
        "system; `envctl pack` keeps an environment as one file";
  }
  return error;
}

std::optional<Error> full_disk_in(std::string_view said, std::string_view message) {
  for (const int code : {ENOSPC, EDQUOT}) {
    if (said.find(std::generic_category().message(code)) != std::string_view::npos)
      return Error("{}", message).hint("{}", hint_for(code)).with_kind(Error::Kind::outage);
  }
  return std::nullopt;
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const fs::filesystem_error& error) {
    return os_error("use", error.path1(), error.code().value());
  } catch (const std::bad_alloc&) {
    return Error("out of memory").hint("{}", hint_for(ENOMEM));
  } catch (const std::exception& error) {
    return Error("{}", error.what());
  }
}

}  // namespace envctl
