envctl_layer(solve USES envctl::project dep::solv)
