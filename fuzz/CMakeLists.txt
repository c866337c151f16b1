option(ENVCTL_FUZZ "Link the fuzz targets with libFuzzer; scripts/fuzz sets this" OFF)

# NAME.cpp becomes fuzz-NAME, with the layers whose headers it includes. Without the option it is
# only an object file, so that the linters know how to compile it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  file(STRINGS ${source} layers REGEX "^#include \"")
  list(TRANSFORM layers REPLACE "^#include \"([a-z]+)/.*" "envctl::\\1")
  if(ENVCTL_FUZZ)
    add_executable(fuzz-${name} ${source})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz-${name} OBJECT EXCLUDE_FROM_ALL ${source})
  endif()
  target_link_libraries(fuzz-${name} PRIVATE ${layers})
endforeach()
