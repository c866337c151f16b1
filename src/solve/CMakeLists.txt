envctl_layer(solve USES envctl::model dep::solv)
