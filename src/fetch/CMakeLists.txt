envctl_layer(fetch USES envctl::clients ${CMAKE_DL_LIBS})
# Only the headers: libcurl and the dozen libraries behind it are loaded when first needed.
target_include_directories(envctl-fetch SYSTEM PRIVATE ${curl_INCLUDE_DIR})
