# Two small static programs with no C library: nothing that the user has set can reach them, and
# they start as quickly as a program can.
file(GLOB launch_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/launch/*.cpp)
add_library(envctl-bare OBJECT bare.cpp process.cpp ${launch_sources})
target_include_directories(envctl-bare PUBLIC ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(envctl-bare PUBLIC
  -Os -fPIE -fvisibility=hidden -ffunction-sections -fdata-sections -fno-exceptions -fno-rtti
  -fno-stack-protector -fno-asynchronous-unwind-tables -fno-sanitize=all -fcf-protection=none
  -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_options(envctl-bare PUBLIC -mno-outline-atomics)  # Those are calls into libgcc.
endif()
target_link_options(envctl-bare PUBLIC
  -nostdlib -static-pie -fno-sanitize=all -s -Wl,--gc-sections,-z,norelro,-z,noseparate-code)
# Or the compiler would turn the loop in memcpy into a call of memcpy.
set_source_files_properties(bare.cpp PROPERTIES COMPILE_OPTIONS -fno-builtin)

add_executable(envctl-launcher launcher/main.cpp launcher/enter.cpp launcher/load.cpp
  launcher/read_ahead.cpp)
target_link_libraries(envctl-launcher PRIVATE envctl-bare)
set_target_properties(envctl-launcher PROPERTIES
  OUTPUT_NAME launcher RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/embedded)

# These are preloaded into programs of any glibc from 2.17 on, so they need at most the C library.
# Conda's compiler gives every library an RPATH, which has to go.
function(envctl_preload name source)
  add_library(envctl-${name} MODULE ${source})
  target_include_directories(envctl-${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(envctl-${name} PRIVATE
    -O2 -fvisibility=hidden -fno-exceptions -fno-rtti -fno-stack-protector -fno-sanitize=all
    -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
  target_link_options(envctl-${name} PRIVATE
    -nostdlib -fno-sanitize=all -s -Wl,-z,defs,-z,now,-z,noseparate-code)
  set_target_properties(envctl-${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  file(GENERATE OUTPUT ${name}_rpath.cmake
    CONTENT "file(RPATH_REMOVE FILE \"$<TARGET_FILE:envctl-${name}>\")\n")
  add_custom_command(TARGET envctl-${name} POST_BUILD
    COMMAND ${CMAKE_COMMAND} -P ${name}_rpath.cmake)
endfunction()

envctl_preload(relocator relocator/relocator.cpp)
target_link_libraries(envctl-relocator PRIVATE c)
envctl_preload(startup startup.cpp)
target_link_options(envctl-startup PRIVATE -Wl,-z,initfirst)

add_executable(envctl front.cpp)
target_link_libraries(envctl PRIVATE envctl-bare)
set_target_properties(envctl PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(TARGET envctl-core)
  add_dependencies(envctl envctl-core)
endif()
