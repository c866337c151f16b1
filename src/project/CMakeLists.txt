envctl_layer(project USES envctl::manifest)
