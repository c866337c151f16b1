envctl_layer(spec USES envctl::base)
# Only the headers: toml_parse.cpp is the one file that sees toml++.

file(GLOB_RECURSE manifests CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/manifests/*.toml ${PROJECT_SOURCE_DIR}/manifests/*.py)
envctl_embed(envctl-spec builtin_manifest_files BASE ${PROJECT_SOURCE_DIR}/manifests
  FILES ${manifests})
