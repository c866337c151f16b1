envctl_layer(host USES envctl::model)
