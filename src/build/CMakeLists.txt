envctl_layer(build USES envctl::check envctl::store envctl::env envctl::host dep::zstd)

file(GLOB scripts CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*.py)
envctl_embed(envctl-build build_scripts BASE ${CMAKE_CURRENT_SOURCE_DIR} FILES ${scripts})
