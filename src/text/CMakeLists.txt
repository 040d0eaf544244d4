infersweep_component(text
  SOURCES
    added_tokens.cpp bpe.cpp bpe_tokenizer.cpp byte_level.cpp chat_format.cpp chat_templates.cpp
    harmony_channels.cpp hub_client.cpp hub_settings.cpp model_source.cpp numeral_tokenizer.cpp
    pre_tokenizer.cpp regex.cpp tokenizer.cpp tokenizer_files.cpp
  PUBLIC base
  PRIVATE PkgConfig::PCRE2 PkgConfig::UTF8PROC)
