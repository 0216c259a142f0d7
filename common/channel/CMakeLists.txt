weft_library(weft_channel
  SOURCES address.cc certificate.cc channel.cc openssl.cc security.cc
  PUBLIC OpenSSL::Crypto weft_proto_services
  PRIVATE OpenSSL::SSL absl::synchronization weft_common weft_options)
