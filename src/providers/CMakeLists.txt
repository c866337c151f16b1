envctl_layer(providers USES envctl::build envctl::catalog envctl::host envctl::resolve)
