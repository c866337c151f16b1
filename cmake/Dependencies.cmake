find_package(Threads REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS filesystem)
find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(tomlplusplus CONFIG REQUIRED)

# Defines dep::NAME. A static archive is preferred where there is one: every shared library adds
# to the start of each command.
function(envctl_dependency name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${name}_LIBRARY NAMES ${ARGN} REQUIRED)
  add_library(dep::${name} UNKNOWN IMPORTED)
  set_target_properties(dep::${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()

envctl_dependency(bzip2 bzlib.h libbz2.a bz2)
envctl_dependency(curl curl/curl.h curl)
envctl_dependency(isal isa-l.h libisal.a isal)
envctl_dependency(solv solv/solver.h solv)
envctl_dependency(xxhash xxhash.h libxxhash.a xxhash)
envctl_dependency(yaml yaml-cpp/yaml.h yaml-cpp)
envctl_dependency(zlib zlib.h libz.a z)
envctl_dependency(zstd zstd.h libzstd.a zstd)
