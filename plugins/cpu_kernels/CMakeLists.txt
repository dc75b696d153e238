# Only Highway's headers are used, so the plugin needs no library at run time.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

graft_add_plugin(cpu_kernels ABI_MINOR 2 SOURCES entry.c)
set_target_properties(cpu_kernels PROPERTIES LINKER_LANGUAGE CXX)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)

# Compiles all the kernels with these flags, behind the function cpu_kernels_<variant> of table.h.
function(add_variant variant)
  set(target cpu_kernels_${variant})
  add_library(${target} OBJECT ${sources})
  target_include_directories(${target} PRIVATE .)
  target_link_libraries(${target} PRIVATE graft::sdk)
  target_include_directories(${target} SYSTEM PRIVATE "${HIGHWAY_INCLUDE_DIR}")
  target_compile_definitions(${target} PRIVATE HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES
                             CPU_KERNELS_VARIANT=${target} GRAFT_TARGET_ABI_MINOR=2)
  target_compile_options(${target} PRIVATE ${ARGN} $<$<CONFIG:Release>:-O2>)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${GRAFT_UNITY_BATCH} POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

  # All other symbols become local. Or else the linker would keep one copy of each inline function,
  # the standard library's too, and that might be the one with instructions that the processor lacks.
  add_custom_command(OUTPUT ${target}.o
    COMMAND "${CMAKE_LINKER}" -r --force-group-allocation -o ${target}.o $<TARGET_OBJECTS:${target}>
    COMMAND "${CMAKE_OBJCOPY}" --wildcard --weaken-symbol=_Z*N*graft* ${target}.o # Unique ones cannot be local.
    COMMAND "${CMAKE_OBJCOPY}" --keep-global-symbol=${target} ${target}.o
    DEPENDS ${target} $<TARGET_OBJECTS:${target}>
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(cpu_kernels PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${target}.o")
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_variant(avx2 -march=x86-64-v3)
  add_variant(avx512 -march=x86-64-v4)
else()
  add_variant(baseline)
endif()
