envctl_layer(cli USES envctl::ops CLI11::CLI11 EXCLUDE main.cpp)

# commands/NAME.cpp defines NAME_command(); this lists them for all_commands().
file(GLOB commands CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/commands commands/*.cpp)
list(TRANSFORM commands REPLACE "(.*)\\.cpp" "ENVCTL_COMMAND(\\1)\n")
string(JOIN "" commands ${commands})
file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/command_list.inc CONTENT "${commands}")
target_include_directories(envctl-cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

set(version_source ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
add_custom_target(envctl-version BYPRODUCTS ${version_source} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
    -DOUTPUT=${version_source} -P ${PROJECT_SOURCE_DIR}/cmake/Version.cmake)
target_sources(envctl-cli PRIVATE ${version_source})
set_source_files_properties(${version_source} PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

# bin/envctl (runtime/) is a small static program that handles `run` and starts this one.
add_executable(envctl-core main.cpp)
target_link_libraries(envctl-core PRIVATE envctl::cli)
# DT_RPATH rather than DT_RUNPATH, so that LD_LIBRARY_PATH cannot replace our libraries.
target_link_options(envctl-core PRIVATE
  -static-libstdc++ -static-libgcc -Wl,--as-needed,--disable-new-dtags)
set_target_properties(envctl-core PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/envctl)

# scripts/deps installs it; see fetch/uv.hpp.
set(ENVCTL_UV ${PROJECT_SOURCE_DIR}/build/uv CACHE PATH "Where uv's wheel is installed")
configure_file(${ENVCTL_UV}/bin/uv ${PROJECT_BINARY_DIR}/libexec/envctl/uv COPYONLY)
