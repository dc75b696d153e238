# plugins/cpu_kernels under LibTorch's own operators, and the memory that tensors get.
graft_add_test(kernels SOURCES allocator_test.cpp kernels_test.cpp LIBRARIES graft::train DEPENDS cpu_kernels)
