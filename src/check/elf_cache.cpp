#include "check/elf_cache.hpp"

#include <sys/stat.h>

namespace envctl::check {

const Library* ElfCache::open(const std::string& path) {
  const auto [place, fresh] = by_path_.try_emplace(path, nullptr);
  if (fresh) place->second = read(path);
  return place->second;
}

const Library* ElfCache::read(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return nullptr;
  const auto [place, fresh] = by_inode_.try_emplace({status.st_dev, status.st_ino});
  Library& library = place->second;
  if (!fresh) return &library;
  try {
    if (!S_ISREG(status.st_mode)) throw Error("it is not a regular file");
    library.object.emplace(library.mapping.emplace(path).bytes(), arch_);
  } catch (const Error& error) {
    if (error.code() == EACCES) {
      by_inode_.erase(place);
      return nullptr;
    }
    // Running out of memory or descriptors says nothing about the file.
    if (error.code() != 0) throw;
    library.damage = error.what();
  }
  return &library;
}

}  // namespace envctl::check
