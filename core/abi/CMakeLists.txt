find_package(OpenMP REQUIRED COMPONENTS CXX) # Without it, at::parallel_for is a plain loop.

graft_add_library(abi HOT PUBLIC graft::config graft::runtime graft::weights
                  PRIVATE graft::archive graft::audio graft::image OpenMP::OpenMP_CXX)
