envctl_layer(sync USES envctl::interop envctl::env envctl::providers envctl::trial)
