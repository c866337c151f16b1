envctl_layer(catalog USES envctl::elf envctl::solve envctl::store)
