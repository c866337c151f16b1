envctl_layer(sync USES envctl::check envctl::env envctl::providers envctl::trial)
