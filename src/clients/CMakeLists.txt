envctl_layer(clients USES envctl::project)
envctl_embed(envctl-clients pip_hook_files
  BASE ${CMAKE_CURRENT_SOURCE_DIR} FILES ${CMAKE_CURRENT_SOURCE_DIR}/pip_hook.py)
envctl_embed(envctl-clients uv_python_files
  BASE ${CMAKE_CURRENT_SOURCE_DIR} FILES ${CMAKE_CURRENT_SOURCE_DIR}/uv_python.sh)
