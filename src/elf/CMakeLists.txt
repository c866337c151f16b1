envctl_layer(elf USES envctl::model)
