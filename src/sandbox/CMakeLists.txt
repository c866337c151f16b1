envctl_layer(sandbox USES envctl::project)
