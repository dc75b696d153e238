# A folder here has the tests of the row of core/ with its name. NAME_test.cpp calls the row's code, and
# NAME_e2e.cpp runs the programs as a user does. They are gathered into a few executables, which is quicker to build.
find_package(GTest REQUIRED)
find_package(httplib REQUIRED)
find_package(JPEG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
include(GoogleTest)

# Everything here is built on request, so that the first `./run train` does not wait for it.
add_custom_target(graft_tests)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
set(CMAKE_CXX_FLAGS_RELEASE -O0)

add_library(graft_test_support STATIC EXCLUDE_FROM_ALL support/support.cpp)
target_include_directories(graft_test_support PUBLIC .)
target_link_libraries(graft_test_support PUBLIC graft::app_common $<COMPILE_ONLY:graft::formats> GTest::gtest GTest::gmock)
target_compile_definitions(graft_test_support PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# graft_add_test(<name> SOURCES <pattern>... LIBRARIES <target>... [DEPENDS <target>...] QUICK <filter>...)
# Its cases carry the ctest label <name>, or <name>-quick if they fit one of the GoogleTest filters.
function(graft_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;DEPENDS;QUICK")
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  add_executable(${name}_tests EXCLUDE_FROM_ALL ${sources})
  set_target_properties(${name}_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)
  target_link_libraries(${name}_tests PRIVATE graft_test_support ${arg_LIBRARIES})
  add_dependencies(graft_tests ${name}_tests ${arg_DEPENDS})
  if(arg_DEPENDS)
    add_dependencies(${name}_tests ${arg_DEPENDS})
  endif()
  set(discovery DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
  list(JOIN arg_QUICK ":" quick)
  gtest_discover_tests(${name}_tests ${discovery} TEST_FILTER "${quick}" PROPERTIES LABELS ${name}-quick TIMEOUT 600)
  if(NOT quick STREQUAL "*")
    gtest_discover_tests(${name}_tests ${discovery} TEST_FILTER "-${quick}" PROPERTIES LABELS ${name} TIMEOUT 600)
  endif()
endfunction()

add_subdirectory(plugins)
add_subdirectory(examples)
add_subdirectory(released)
add_subdirectory(gpu)

graft_add_test(files
  SOURCES base/*_test.cpp config/*_test.cpp archive/*_test.cpp image/*_test.cpp audio/*_test.cpp weights/*_test.cpp
          checkpoint/*_test.cpp layout/*_test.cpp
  LIBRARIES graft::formats JPEG::JPEG LibArchive::LibArchive PNG::PNG ZLIB::ZLIB
  QUICK *)

# CI also builds these with AddressSanitizer.
graft_add_test(abi SOURCES abi/*_test.cpp plugin/*_test.cpp LIBRARIES graft::host DEPENDS test_plugins QUICK *)
set_source_files_properties(abi/sdk_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # It has the SDK's names.

graft_add_test(kernels SOURCES runtime/*_test.cpp ops/*_test.cpp LIBRARIES graft::host DEPENDS cpu_kernels
  QUICK Kernels.Activations FusedKernels.* ChainKernels.Mlps)
# A processor with AVX-512 would not otherwise run the narrower build.
gtest_discover_tests(kernels_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_FILTER *Kernels.* TEST_PREFIX Avx2.
                     PROPERTIES LABELS kernels TIMEOUT 600 ENVIRONMENT ATEN_CPU_CAPABILITY=avx2)

graft_add_test(unit
  SOURCES data/*_test.cpp optim/*_test.cpp docs/*_test.cpp
  LIBRARIES graft::app_pages graft::host LibArchive::LibArchive
  DEPENDS graft_plugins
  QUICK *)

# On their own, so that tests/gpu/check can build them against another LibTorch.
graft_add_test(distributed SOURCES distributed/*_test.cpp LIBRARIES graft::host QUICK LoneGroup.* Ranks.*)

graft_add_test(embed SOURCES embed/*_test.cpp support/process.cpp LIBRARIES graft::host
  DEPENDS graft graft-fetch graft_plugins test_plugins examples QUICK Embedding.A*)

# CI also runs this with the sanitizers.
add_executable(embed_cycles EXCLUDE_FROM_ALL embed/cycles.c)
target_link_libraries(embed_cycles PRIVATE libgraft graft::sdk)
add_dependencies(embed_cycles mirror losses)

graft_add_test(e2e
  SOURCES */*_e2e.cpp support/process.cpp
  LIBRARIES graft::formats GIF::GIF httplib::httplib
  DEPENDS graft graft-fetch graft_plugins test_plugins examples released_examples gpu_stand_ins embed_cycles
  QUICK All/Family.ResumesByteForByte/dcgan All/Family.SamplesEvaluatesAveragesAndExports/dcgan
        All/BundledFamily.AllRanksEndWithTheSameWeights/* StoredRun.* Kept.AnErrorInsideAStepSavesTheStepBefore
        Step.ValidationCountsEachSampleOnce Step.AStreakOfSkips*)
foreach(target IN ITEMS e2e_tests embed_tests)
  target_compile_definitions(${target} PRIVATE CMAKE="${CMAKE_COMMAND}" CMAKE_GENERATOR="${CMAKE_GENERATOR}"
    MAKE_PROGRAM="${CMAKE_MAKE_PROGRAM}" C_COMPILER="${CMAKE_C_COMPILER}" CXX_COMPILER="${CMAKE_CXX_COMPILER}"
    NM="${CMAKE_NM}" READELF="${CMAKE_READELF}")
endforeach()

# A test builds the programs of examples/ against an installation. Here they only get compile commands, for clang-tidy.
file(GLOB programs CONFIGURE_DEPENDS ../examples/*/*.c ../examples/*/*.cpp)
add_library(embedding_examples OBJECT EXCLUDE_FROM_ALL ${programs})
target_link_libraries(embedding_examples PRIVATE graft::sdk httplib::httplib nlohmann_json::nlohmann_json)
target_compile_definitions(embedding_examples PRIVATE GRAFT_TARGET_ABI_MINOR=1)

# For crosscheck/formats.py.
add_executable(io_probe EXCLUDE_FROM_ALL crosscheck/io_probe.cpp)
target_link_libraries(io_probe PRIVATE graft::formats)

# fuzz/run builds these with clang. Here they only get compile commands, for clang-tidy.
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL fuzz/exported.cpp fuzz/host.cpp fuzz/samples.cpp fuzz/weights.cpp)
target_include_directories(fuzz_targets PRIVATE ../plugins/exported)
target_link_libraries(fuzz_targets PRIVATE graft::host)
