envctl_layer(resolve USES envctl::solve)
