# plugins/cpu_kernels under LibTorch's own operators, against float64.
graft_add_test(kernels SOURCES kernels_test.cpp LIBRARIES graft::plugin DEPENDS cpu_kernels)
