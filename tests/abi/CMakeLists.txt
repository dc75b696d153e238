# In one process with the host's side of the ABI, and without the rows above it: these also run
# under AddressSanitizer.
graft_add_test(abi
  SOURCES boundary_test.cpp loading_test.cpp sdk_test.cpp
  LIBRARIES graft::plugin
  DEPENDS test_plugins)
