# The conda packages graft and graft-python. The script `build` beside this file runs it: that sets `version` and
# `cuda`, and pins each bare name below as the environment file at the repository's root does.
recipe:
  name: graft
  version: ${{ version }}

source:
  path: ../..

outputs:
  - package:
      name: graft
    build:
      # A solver takes the highest number that the machine's driver allows.
      number: ${{ (cuda | int) * 100 }}
      string: ${{ "cpu" if cuda == "0" else "cuda" ~ cuda }}_h${{ hash }}
      script:
        env:
          CCACHE_DIR: ${{ env.get("CCACHE_DIR") }}
          CCACHE_COMPILERCHECK: content # The compiler is installed afresh for each build.
          CMAKE_BUILD_PARALLEL_LEVEL: ${{ env.get("CMAKE_BUILD_PARALLEL_LEVEL") }}
        content:
          - >-
            cmake -B build -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
            -DGRAFT_BUNDLE=OFF -DGRAFT_CUDA=${{ cuda }}
          - cmake --build build
          - cmake --install build
      prefix_detection:
        ignore_binary_files: true # They find everything relative to themselves.
    requirements:
      build:
        - ${{ compiler("c") }}
        - ${{ compiler("cxx") }}
        - ${{ stdlib("c") }}
        - ccache
        - cmake
        - ninja
      host:
        - libtorch
        - cli11
        - dlpack
        - giflib
        - indicators
        - libarchive
        - libarrow
        - libavif
        - libboost-devel
        - libcrc32c
        - libcurl
        - libhwy
        - libjpeg-turbo
        - libparquet
        - libpng
        - libsndfile
        - libtiff
        - libutf8proc
        - libwebp-base
        - mpg123
        - nlohmann_json
        - oniguruma
        - openjpeg
        - openssl
        - plotly
        - soxr
        - spdlog
        - xxhash
        - yaml-cpp
        - zlib
        - if: cuda != "0"
          then:
            - cuda-version
            - cuda-crt-dev_${{ target_platform }}
            - cuda-cudart-dev
            - libcublas-dev
            - libcusolver-dev
            - libcusparse-dev
            - nccl
      run:
        - libtorch ${{ libtorch }}
        - dlpack >=1 # <graft/embed.h> includes it.
        - if: cuda != "0"
          then: __cuda # LibTorch does not ask for a driver, so this variant would win without one.
      ignore_run_exports:
        from_package: [cli11, libboost-devel, libhwy] # Only their headers are used.
    tests:
      - script:
          - test ! -e "$PREFIX/bin/python"
          - graft train "$PREFIX/share/graft/configs/dcgan/smoke.yaml" train.device=cpu
    about:
      summary: Trains neural networks without Python
      license: Apache-2.0
      license_file: LICENSE

  - package:
      name: graft-python
    build:
      noarch: python
      script: python -m pip install ./python --no-deps --no-build-isolation
    requirements:
      host:
        - python 3.12.*
        - pip
        - setuptools >=77
      run:
        - python >=3.10
        - numpy >=1.23
        - graft ==${{ version }}
    tests:
      - script:
          - python -c "import graft.installation; graft.installation.find()"
    about:
      summary: Exports PyTorch models for graft, and drives it from Python
      license: Apache-2.0
      license_file: LICENSE
