# The host, from the bottom up. A row uses only rows that come before it.
find_package(nlohmann_json 3.11 REQUIRED GLOBAL)
find_package(Threads REQUIRED GLOBAL)

add_subdirectory(base)
add_subdirectory(config)
add_subdirectory(io)
