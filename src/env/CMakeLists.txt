envctl_layer(env USES envctl::elf envctl::host envctl::launch envctl::sandbox envctl::store)

envctl_embed(envctl-env launcher_files BASE ${PROJECT_BINARY_DIR}/runtime/embedded
  FILES ${PROJECT_BINARY_DIR}/runtime/embedded/launcher DEPENDS envctl-launcher)
envctl_embed(envctl-env relocator_files BASE ${PROJECT_BINARY_DIR}/runtime/embedded
  FILES ${PROJECT_BINARY_DIR}/runtime/embedded/relocator.so DEPENDS envctl-relocator)
envctl_embed(envctl-env startup_files BASE ${PROJECT_BINARY_DIR}/runtime/embedded
  FILES ${PROJECT_BINARY_DIR}/runtime/embedded/startup.so DEPENDS envctl-startup)
file(GLOB python_support CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/python/*.py)
envctl_embed(envctl-env python_support_files BASE ${PROJECT_SOURCE_DIR}/runtime/python
  FILES ${python_support})
envctl_embed(envctl-env activation_script BASE ${PROJECT_SOURCE_DIR}/runtime
  FILES ${PROJECT_SOURCE_DIR}/runtime/activate)
