envctl_layer(ops USES envctl::cluster envctl::sync)
envctl_embed(envctl-ops selftest_runner BASE ${CMAKE_CURRENT_SOURCE_DIR}
  FILES ${CMAKE_CURRENT_SOURCE_DIR}/selftest_runner.py ${CMAKE_CURRENT_SOURCE_DIR}/selftest_rank.py)
envctl_embed(envctl-ops diff_scripts
  BASE ${CMAKE_CURRENT_SOURCE_DIR} FILES ${CMAKE_CURRENT_SOURCE_DIR}/write_diff.py)
