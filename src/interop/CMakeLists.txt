envctl_layer(interop USES envctl::check dep::yaml)
