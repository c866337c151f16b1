envctl_layer(fetch USES envctl::model ${CMAKE_DL_LIBS})
# Only the headers: libcurl and the dozen libraries behind it are loaded when first needed.
target_include_directories(envctl-fetch SYSTEM PRIVATE ${curl_INCLUDE_DIR})
envctl_embed(envctl-fetch sdist_hook_files
  BASE ${CMAKE_CURRENT_SOURCE_DIR} FILES ${CMAKE_CURRENT_SOURCE_DIR}/sdist_hook.py)
envctl_embed(envctl-fetch uv_python_files
  BASE ${CMAKE_CURRENT_SOURCE_DIR} FILES ${CMAKE_CURRENT_SOURCE_DIR}/uv_python.sh)
