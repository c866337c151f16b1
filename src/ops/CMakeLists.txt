envctl_layer(ops USES
  envctl::build envctl::check envctl::cluster envctl::env envctl::host envctl::solve envctl::store)
envctl_embed(envctl-ops selftest_runner BASE ${CMAKE_CURRENT_SOURCE_DIR}
  FILES ${CMAKE_CURRENT_SOURCE_DIR}/selftest_runner.py)
