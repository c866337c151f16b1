envctl_layer(base USES
  Boost::filesystem fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto Threads::Threads)
# Only the headers: toml_parse.cpp is the one file that sees toml++.
target_include_directories(envctl-base SYSTEM PRIVATE
  $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
