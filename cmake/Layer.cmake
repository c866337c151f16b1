# Most of a small file's compile time goes to these headers.
set(ENVCTL_COMMON_HEADERS
  <algorithm> <array> <atomic> <chrono> <functional> <map> <memory> <mutex> <optional> <set> <span>
  <string> <string_view> <thread> <unordered_map> <unordered_set> <variant> <vector>
  <boost/filesystem.hpp> <fmt/format.h> <fmt/ranges.h>)

# These mostly wait for other programs, so their compile time matters more than their speed.
set(ENVCTL_WAITING_LAYERS interop sync ops cli)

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
  # A precompiled header serves one level of optimisation, and the first layer at each makes it.
  set(first base)
  if(name IN_LIST ENVCTL_WAITING_LAYERS)
    list(GET ENVCTL_WAITING_LAYERS 0 first)
    target_compile_options(envctl-${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
  if(name STREQUAL first)
    target_precompile_headers(envctl-${name} PRIVATE ${ENVCTL_COMMON_HEADERS})
  else()
    target_precompile_headers(envctl-${name} REUSE_FROM envctl-${first})
  endif()
endfunction()
