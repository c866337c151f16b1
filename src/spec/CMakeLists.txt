envctl_layer(spec USES envctl::base)

file(GLOB_RECURSE manifests CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/manifests/*.toml ${PROJECT_SOURCE_DIR}/manifests/*.py)
envctl_embed(envctl-spec builtin_manifest_files BASE ${PROJECT_SOURCE_DIR}/manifests
  FILES ${manifests})
