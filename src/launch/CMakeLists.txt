# runtime/ compiles these sources again without a C library, so they use nothing of src/base.
envctl_layer(launch USES envctl::base)
