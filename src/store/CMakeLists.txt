envctl_layer(store USES
  envctl::elf envctl::fetch dep::bzip2 dep::isal dep::xxhash dep::zlib dep::zstd)
set_source_files_properties(content_hash_avx2.cpp PROPERTIES
  COMPILE_OPTIONS -mavx2 SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
