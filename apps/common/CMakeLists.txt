find_package(indicators REQUIRED)

graft_add_library(app_common PUBLIC graft::base PRIVATE indicators::indicators)
