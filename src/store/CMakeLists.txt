envctl_layer(store USES envctl::fetch dep::bzip2 dep::isal dep::xxhash dep::zstd)
