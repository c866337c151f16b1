# envctl_embed(TARGET FUNCTION BASE folder FILES paths... [DEPENDS targets...])
#
# Defines `std::span<const EmbeddedFile> envctl::FUNCTION()` in TARGET; files are named relative to
# BASE. The assembler includes the bytes, which takes no time whatever their size.
function(envctl_embed target function)
  cmake_parse_arguments(PARSE_ARGV 2 embed "" "BASE" "FILES;DEPENDS")
  set(assembly "")
  set(rows "")
  set(index 0)
  foreach(path IN LISTS embed_FILES)
    file(RELATIVE_PATH name ${embed_BASE} ${path})
    set(symbol envctl_${function}_${index})
    string(APPEND assembly
      "asm(R\"(.pushsection .rodata\n${symbol}: .incbin \"${path}\"\n${symbol}_end: .popsection)\");\n"
      "extern \"C\" const char ${symbol}[], ${symbol}_end[];\n")
    string(APPEND rows "      {\"${name}\", ${symbol}, ${symbol}_end},\n")
    math(EXPR index "${index} + 1")
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
// ccache:disable, since it cannot see the included files.
#include "base/embedded.hpp"
@assembly@
namespace envctl {
std::span<const EmbeddedFile> @function@() {
  static constexpr EmbeddedFile files[] = {
@rows@  };
  return files;
}
}  // namespace envctl
]])
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES
    OBJECT_DEPENDS "${embed_FILES}" SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
  if(embed_DEPENDS)
    add_dependencies(${target} ${embed_DEPENDS})
  endif()
endfunction()
