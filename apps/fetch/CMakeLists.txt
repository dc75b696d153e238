find_package(CURL REQUIRED)
find_package(LibArchive REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(ZLIB REQUIRED)

add_executable(graft-fetch
  address.cpp catalog.cpp download.cpp hub.cpp hub_cache.cpp hub_server.cpp main.cpp transfer.cpp)
set_target_properties(graft-fetch PROPERTIES UNITY_BUILD ON)
target_link_libraries(graft-fetch PRIVATE
  graft::config graft::app_common CURL::libcurl LibArchive::LibArchive OpenSSL::Crypto ZLIB::ZLIB)
