# `cmake --install` gives a tree that runs from any folder:
#
#   bin/envctl                    the static front
#   libexec/envctl/               envctl-core, with the manifests and the launcher inside it; uv;
#                                 and micromamba and the libraries that came from conda-forge
#   share/doc/envctl/             the manual, the examples and those libraries' licences
install(TARGETS envctl RUNTIME DESTINATION bin)
install(PROGRAMS $<TARGET_FILE:envctl-core> ${ENVCTL_UV}/bin/uv DESTINATION libexec/envctl)
install(DIRECTORY docs examples DESTINATION share/doc/envctl PATTERN __pycache__ EXCLUDE)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/envctl OPTIONAL)

# A system's own libraries stay where they are.
cmake_path(GET curl_LIBRARY PARENT_PATH conda_libraries)
cmake_path(GET conda_libraries PARENT_PATH conda_prefix)
if(IS_DIRECTORY ${conda_prefix}/conda-meta)
  set(micromamba ${PROJECT_SOURCE_DIR}/build/micromamba)
  install(PROGRAMS ${micromamba}/bin/micromamba DESTINATION libexec/envctl)
  install(CODE "
    set(micromamba [[${micromamba}]])
    set(conda_prefix [[${conda_prefix}]])
    set(compiler [[${CMAKE_CXX_COMPILER}]])
    set(readelf [[${CMAKE_READELF}]])
    set(strip [[${CMAKE_STRIP}]])")
  install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/CarryLibraries.cmake)
endif()

file(GLOB uv_licences ${ENVCTL_UV}/uv-*.dist-info/licenses/*)
install(FILES ${uv_licences} DESTINATION share/doc/envctl/licenses/uv)
