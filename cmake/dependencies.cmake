# Everything comes from system packages; scripts/lib/packages.sh names them.
find_package(Threads REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(CURL 7.80 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(simdjson REQUIRED)
find_package(SQLite3 REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(RAPIDJSON REQUIRED IMPORTED_TARGET RapidJSON)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1>=0.2.3)

# Only ICU's macros for UTF-8 are used, so none of its libraries is linked.
find_path(ICU_INCLUDE_DIR unicode/utf8.h REQUIRED)
add_library(ICU_headers INTERFACE)
target_include_directories(ICU_headers SYSTEM INTERFACE ${ICU_INCLUDE_DIR})
