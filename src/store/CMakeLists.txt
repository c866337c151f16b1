set(libraries envctl::elf envctl::fetch dep::bzip2 dep::isal dep::xxhash dep::zlib dep::zstd)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  envctl_layer(store USES ${libraries})
  set_source_files_properties(content_hash_avx2.cpp PROPERTIES
    COMPILE_OPTIONS -mavx2 SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
else()
  envctl_layer(store USES ${libraries} EXCLUDE content_hash_avx2.cpp)
endif()
