infersweep_component(crypto PRIVATE core platform OpenSSL::Crypto)
