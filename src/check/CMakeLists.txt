envctl_layer(check USES envctl::elf envctl::host envctl::launch)
