# plugins/cpu_kernels under LibTorch's own operators, and the memory that tensors get.
graft_add_test(kernels SOURCES allocator_test.cpp fused_test.cpp kernels_test.cpp LIBRARIES graft::train DEPENDS cpu_kernels)
set_target_properties(kernels_tests PROPERTIES UNITY_BUILD ON)
# A processor with AVX-512 would not otherwise run the narrower build.
gtest_discover_tests(kernels_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_FILTER *Kernels.* TEST_PREFIX Avx2.
                     PROPERTIES LABELS kernels TIMEOUT 600 ENVIRONMENT ATEN_CPU_CAPABILITY=avx2)
