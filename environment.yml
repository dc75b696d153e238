# The tools and libraries that ./run builds graft with.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libtorch=2.14.1=cpu*
  - gcc=14.4
  - gxx=14.4
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - cli11=2.7.2
  - giflib=6.1.3
  - indicators=2.3
  - libarchive=3.8.9
  - libavif=1.4.1
  - libboost-devel=1.91.0
  - libcrc32c=1.1.2
  - libcurl=8.23.0
  - libhwy=1.4.0
  - libjpeg-turbo=3.2.0
  - libpng=1.6.59
  - libsndfile=1.2.2
  - libtiff=4.7.2
  - libwebp-base=1.6.0
  - mpg123=1.33.7
  - nlohmann_json=3.12.0
  - openjpeg=2.5.4
  - openssl=3.6
  - soxr=0.1.3
  - spdlog=1.17.0
  - xxhash=0.8.3
  - yaml-cpp=0.8.0
  - zlib=1.3.2
  # For the tests
  - cpp-httplib=0.43.2
  - gtest=1.18.0
