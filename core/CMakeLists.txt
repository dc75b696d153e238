# The host, from the bottom up. A row uses only those on earlier lines; docs/architecture.md says what each is for.
find_package(Boost 1.74 REQUIRED CONFIG GLOBAL)
find_package(nlohmann_json 3.11 REQUIRED GLOBAL)
find_package(Threads REQUIRED GLOBAL)

foreach(row
    base
    config tensor archive
    image audio weights
    runtime
    abi
    ops
    plugin
    data optim distributed
    checkpoint pretrained
    report
    experiment
    step eval
    train
    check)
  add_subdirectory(${row})
endforeach()
