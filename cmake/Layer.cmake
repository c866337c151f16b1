# Most of a small file's compile time goes to these headers.
set(ENVCTL_COMMON_HEADERS
  <algorithm> <array> <atomic> <chrono> <functional> <map> <memory> <mutex> <optional> <set> <span>
  <string> <string_view> <thread> <unordered_map> <unordered_set> <variant> <vector>
  <boost/filesystem.hpp> <fmt/format.h> <fmt/ranges.h>)

# envctl_layer(NAME USES libraries...) makes envctl::NAME from the sources in this folder.
function(envctl_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;EXCLUDE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  list(REMOVE_ITEM sources "" ${layer_EXCLUDE})
  add_library(envctl-${name} STATIC ${sources})
  add_library(envctl::${name} ALIAS envctl-${name})
  target_include_directories(envctl-${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(envctl-${name} PUBLIC ${layer_USES})
  set_target_properties(envctl-${name} PROPERTIES OPTIMIZE_DEPENDENCIES ON)
  if(name STREQUAL base)
    target_precompile_headers(envctl-base PRIVATE ${ENVCTL_COMMON_HEADERS})
  else()
    target_precompile_headers(envctl-${name} REUSE_FROM envctl-base)
  endif()
endfunction()
