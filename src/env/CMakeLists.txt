envctl_layer(env USES envctl::model envctl::launch)
