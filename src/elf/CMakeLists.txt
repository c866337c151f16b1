envctl_layer(elf USES envctl::spec)
