envctl_layer(trial USES envctl::sandbox)
envctl_embed(envctl-trial trial_scripts BASE ${CMAKE_CURRENT_SOURCE_DIR}
  FILES ${CMAKE_CURRENT_SOURCE_DIR}/envctl_trial.py ${CMAKE_CURRENT_SOURCE_DIR}/envctl_installed.py)
