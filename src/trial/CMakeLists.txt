envctl_layer(trial USES envctl::sandbox)
file(GLOB scripts CONFIGURE_DEPENDS *.py)
envctl_embed(envctl-trial trial_scripts BASE ${CMAKE_CURRENT_SOURCE_DIR} FILES ${scripts})
