envctl_layer(manifest USES envctl::spec)
