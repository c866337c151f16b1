envctl_layer(base USES
  Boost::filesystem fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto Threads::Threads)
