find_package(GTest CONFIG REQUIRED)

# Tests spend their time in the code under test, so optimising them would only slow the build.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test-support STATIC EXCLUDE_FROM_ALL ${support_sources})
target_include_directories(test-support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test-support PUBLIC
  envctl::base dep::bzip2 dep::zlib dep::zstd GTest::gmock GTest::gtest_main)
target_precompile_headers(test-support PRIVATE ${ENVCTL_COMMON_HEADERS} <gmock/gmock.h>)

# tests/LAYER/ becomes the program test-LAYER.
add_custom_target(tests)
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(layer IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(NOT sources OR NOT TARGET envctl::${layer})
    continue()
  endif()
  add_executable(test-${layer} EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(test-${layer} PRIVATE envctl::${layer} test-support)
  target_precompile_headers(test-${layer} REUSE_FROM test-support)
  add_dependencies(tests test-${layer})
  add_test(NAME ${layer} COMMAND test-${layer} --gtest_brief=1)
endforeach()
set_source_files_properties(resolve/world.cpp PROPERTIES
  COMPILE_DEFINITIONS ENVCTL_TESTS_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}")
