# Runs at the end of an installation, and makes it independent of the environment that it was built in.
# Install.cmake sets `programs`, `plugins`, `torch_libraries` and `runtime`.
set(root "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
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

# Each under the name that it is asked for by, whatever links led to it.
file(MAKE_DIRECTORY "${root}/${runtime}")
foreach(library IN LISTS needed opened)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH "${library}" real)
  file(INSTALL "${real}" DESTINATION "${CMAKE_INSTALL_PREFIX}/${runtime}" RENAME "${name}" MESSAGE_NEVER USE_SOURCE_PERMISSIONS)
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
