envctl_layer(base USES
  Boost::filesystem fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto Threads::Threads)
target_include_directories(envctl-base SYSTEM PRIVATE
  $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
