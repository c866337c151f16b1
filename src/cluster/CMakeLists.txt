envctl_layer(cluster USES envctl::env envctl::host dep::zstd)
