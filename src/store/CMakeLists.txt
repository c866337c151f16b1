envctl_layer(store USES envctl::elf envctl::fetch dep::bzip2 dep::isal dep::xxhash dep::zlib dep::zstd)
