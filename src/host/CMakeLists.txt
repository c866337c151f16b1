envctl_layer(host USES envctl::spec)
