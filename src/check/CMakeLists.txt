envctl_layer(check USES envctl::elf envctl::host envctl::sandbox envctl::launch)
# For its tests, which compare the model with dlopen.
target_link_libraries(envctl-check INTERFACE ${CMAKE_DL_LIBS})
