cmake_minimum_required(VERSION 3.25)
project(envctl VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -pipe)

option(ENVCTL_RUNTIME_ONLY "Build only runtime/, which needs no library" OFF)
if(ENVCTL_RUNTIME_ONLY)
  add_subdirectory(runtime)
  return()
endif()

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Dependencies)
include(Embed)
include(Layer)

# Each layer may use only those before it; docs/architecture.md gives their jobs.
foreach(layer base spec manifest project elf launch host sandbox solve resolve clients fetch store check
    interop trial env build catalog providers sync cluster ops cli)
  add_subdirectory(src/${layer})
endforeach()
add_subdirectory(runtime)
include(Install)

option(ENVCTL_TESTS "Define the test programs" ON)
if(ENVCTL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
add_subdirectory(fuzz)
