# Two small static programs with no C library: nothing that the user has set can reach them, and
# they start as quickly as a program can.
file(GLOB launch_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/launch/*.cpp)
add_library(envctl-bare OBJECT bare.cpp process.cpp ${launch_sources})
target_include_directories(envctl-bare PUBLIC ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(envctl-bare PUBLIC
  -Os -fPIE -fvisibility=hidden -ffunction-sections -fdata-sections -fno-exceptions -fno-rtti
  -fno-stack-protector -fno-asynchronous-unwind-tables -fno-sanitize=all -fcf-protection=none
  -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
target_link_options(envctl-bare PUBLIC
  -nostdlib -static-pie -fno-sanitize=all -s -Wl,--gc-sections,-z,norelro,-z,noseparate-code)
# Or the compiler would turn the loop in memcpy into a call of memcpy.
set_source_files_properties(bare.cpp PROPERTIES COMPILE_OPTIONS -fno-builtin)

add_executable(envctl-launcher launcher/main.cpp launcher/enter.cpp)
target_link_libraries(envctl-launcher PRIVATE envctl-bare)
set_target_properties(envctl-launcher PROPERTIES
  OUTPUT_NAME launcher RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/embedded)

# Preloaded into programs of any glibc from 2.17 on, so it needs nothing but the C library. Conda's
# compiler gives every library an RPATH, which has to go.
add_library(envctl-relocator MODULE relocator/relocator.cpp)
target_include_directories(envctl-relocator PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(envctl-relocator PRIVATE
  -O2 -fvisibility=hidden -fno-exceptions -fno-rtti -fno-stack-protector -fno-sanitize=all
  -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
target_link_options(envctl-relocator PRIVATE
  -nostdlib -fno-sanitize=all -s -Wl,-z,defs,-z,now,-z,noseparate-code)
target_link_libraries(envctl-relocator PRIVATE c)
set_target_properties(envctl-relocator PROPERTIES
  PREFIX "" OUTPUT_NAME relocator LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/embedded)
file(GENERATE OUTPUT remove_rpath.cmake
  CONTENT "file(RPATH_REMOVE FILE \"$<TARGET_FILE:envctl-relocator>\")\n")
add_custom_command(TARGET envctl-relocator POST_BUILD COMMAND ${CMAKE_COMMAND} -P remove_rpath.cmake)

add_executable(envctl front.cpp idle.cpp)
target_link_libraries(envctl PRIVATE envctl-bare)
set_target_properties(envctl PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(envctl envctl-core)
