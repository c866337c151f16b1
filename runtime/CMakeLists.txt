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

add_executable(envctl front.cpp idle.cpp)
target_link_libraries(envctl PRIVATE envctl-bare)
set_target_properties(envctl PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(envctl envctl-core)
