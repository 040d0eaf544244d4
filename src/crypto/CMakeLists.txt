infersweep_component(crypto PRIVATE platform OpenSSL::Crypto)
