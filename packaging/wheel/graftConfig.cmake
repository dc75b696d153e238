# A wheel puts this into share/cmake/graft of a Python environment, where find_package(graft) looks once the
# environment's bin/ is on PATH. The installation itself is inside the Python package.
file(GLOB graft_configs "${CMAKE_CURRENT_LIST_DIR}/../../../lib*/python3*/*-packages/graft/_installation/lib/cmake/graft/graftConfig.cmake")
if(graft_configs)
  list(GET graft_configs -1 graft_config)
  include("${graft_config}")
else()
  set(graft_FOUND FALSE)
  set(graft_NOT_FOUND_MESSAGE "The Python package graft is not in this environment. Set graft_ROOT to its folder _installation.")
endif()
unset(graft_config)
unset(graft_configs)
