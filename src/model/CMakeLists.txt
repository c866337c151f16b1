envctl_layer(model USES envctl::base dep::yaml)
# Only the headers: toml_parse.cpp is the one file that sees toml++.
target_include_directories(envctl-model SYSTEM PRIVATE
  $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)

file(GLOB_RECURSE manifests CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/manifests/*.toml ${PROJECT_SOURCE_DIR}/manifests/*.py)
envctl_embed(envctl-model builtin_manifest_files BASE ${PROJECT_SOURCE_DIR}/manifests
  FILES ${manifests})
