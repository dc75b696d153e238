# Runs at the end of an installation, and makes it independent of the environment that it was built in.
# Install.cmake sets `root`, `programs`, `plugins`, `torch_libraries` and `runtime`.
cmake_policy(VERSION 3.27)
if(POLICY CMP0207)
  cmake_policy(SET CMP0207 NEW) # Normalise the paths of dependencies.
endif()

# MKL opens the kernels for the processor at hand by itself, and LibTorch some parts of CUDA.
set(opened "")
foreach(name IN ITEMS "mkl_def.so.*" "mkl_mc3.so.*" "mkl_avx*.so.*" "mkl_vml_*.so.*" "cudnn_*.so.[0-9]" "nvrtc*.so.*"
                      "caffe2_nvrtc.so" "torch_cuda_linalg.so")
  file(GLOB found "${torch_libraries}/lib${name}")
  list(APPEND opened ${found})
endforeach()

list(TRANSFORM plugins REPLACE "(.+)" "${root}/lib/graft/plugins/\\1.so" OUTPUT_VARIABLE modules)

# glibc and the GPU's driver belong to the machine.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} LIBRARIES ${opened} MODULES ${modules} DIRECTORIES "${torch_libraries}"
     PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|util|resolv|cuda|nvidia-ml))\\.so"
     RESOLVED_DEPENDENCIES_VAR needed CONFLICTING_DEPENDENCIES_PREFIX ambiguous)
list(FILTER needed EXCLUDE REGEX "/libgraft\\.so")
foreach(name IN LISTS ambiguous_FILENAMES)
  list(GET ambiguous_${name} 0 first)
  list(APPEND needed "${first}")
endforeach()

# Writes a library `name` that only loads `library`. It defines the same symbol versions, as the loader demands.
function(write_forwarder name library)
  set(forwarder "${root}/${runtime}/${name}")
  execute_process(COMMAND "${CMAKE_OBJDUMP}" -p "${library}" OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "\n[0-9]+ 0x0[02] 0x[0-9a-f]+ [^\n]+" versions "${headers}")
  list(TRANSFORM versions REPLACE ".* " "")
  list(APPEND versions GRAFT_FORWARDER) # A version script cannot be empty.
  list(JOIN versions " {};\n" versions)
  file(WRITE "${forwarder}.map" "${versions} {};\n")
  file(REMOVE "${forwarder}")
  execute_process(COMMAND "${CMAKE_C_COMPILER}" -shared -nostdlib -o "${forwarder}" -Wl,--no-as-needed "${library}"
                          -Xlinker "--version-script=${forwarder}.map" "-Wl,-soname,${name},-rpath,$ORIGIN,-z,noexecstack"
                  COMMAND_ERROR_IS_FATAL ANY)
  file(REMOVE "${forwarder}.map")
  file(RPATH_SET FILE "${forwarder}" NEW_RPATH "$ORIGIN")
endfunction()

# Each under the name that it is asked for by, whatever links led to it. A library that is asked for by two, as LLVM's
# OpenMP is by libomp.so and libgomp.so.1, must still be loaded once, and a wheel cannot hold a link.
set(bundled ${needed} ${opened})
list(TRANSFORM bundled REPLACE ".*/" "" OUTPUT_VARIABLE names)
file(MAKE_DIRECTORY "${root}/${runtime}")
foreach(library name IN ZIP_LISTS bundled names)
  file(REAL_PATH "${library}" real)
  execute_process(COMMAND "${CMAKE_OBJDUMP}" -p "${real}" OUTPUT_VARIABLE header COMMAND_ERROR_IS_FATAL ANY)
  if(header MATCHES "SONAME +([^\n]+)" AND NOT CMAKE_MATCH_1 STREQUAL name AND CMAKE_MATCH_1 IN_LIST names)
    write_forwarder("${name}" "${real}")
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_PREFIX}/${runtime}/${name}")
  else()
    file(INSTALL "${real}" DESTINATION "${CMAKE_INSTALL_PREFIX}/${runtime}" RENAME "${name}" MESSAGE_NEVER USE_SOURCE_PERMISSIONS)
  endif()
endforeach()

# Some compilers write their own folder into every binary's search path.
foreach(program IN LISTS programs)
  cmake_path(GET program FILENAME name)
  file(RPATH_SET FILE "${root}/bin/${name}" NEW_RPATH "$ORIGIN/../lib:$ORIGIN/../${runtime}")
endforeach()
file(RPATH_SET FILE "${root}/lib/libgraft.so.1" NEW_RPATH "$ORIGIN/graft/runtime")
foreach(module IN LISTS modules)
  file(RPATH_SET FILE "${module}" NEW_RPATH "$ORIGIN/../runtime")
endforeach()
