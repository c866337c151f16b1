envctl_layer(ops USES
  envctl::check envctl::cluster envctl::env envctl::providers envctl::trial)
envctl_embed(envctl-ops selftest_runner BASE ${CMAKE_CURRENT_SOURCE_DIR}
  FILES ${CMAKE_CURRENT_SOURCE_DIR}/selftest_runner.py ${CMAKE_CURRENT_SOURCE_DIR}/selftest_rank.py)
