# shellcheck shell=bash
# Creates conda environments in the user's cache folder. Source this file, then:
#   prefix=$(ensure_environment environment.yml)

graft_cache=${XDG_CACHE_HOME:-$HOME/.cache}/graft

say() { printf 'graft: %s\n' "$*" >&2; }

fail() {
  say "$*"
  exit 1
}

# Prints the path of micromamba, downloaded from its makers' releases and checked.
# GRAFT_MICROMAMBA_URL names a mirror, and GRAFT_MICROMAMBA_SHA256 another build's checksum.
download_micromamba() {
  local version=2.9.0-0 platform sum
  case $(uname -sm) in
    "Linux x86_64") platform=linux-64 sum=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3 ;;
    "Linux aarch64") platform=linux-aarch64 sum=9f93b974adcb4d166996af969b6cd371287d1a3e52733704727884d9b74cb7a7 ;;
    *) fail "graft runs on Linux, on x86-64 or aarch64; this is $(uname -sm)." ;;
  esac
  local url=${GRAFT_MICROMAMBA_URL:-https://github.com/mamba-org/micromamba-releases/releases/download/$version/micromamba-$platform}
  local program=$graft_cache/bin/micromamba-$version
  local partial=$program.$$.partial
  if [[ ! -x $program ]]; then
    say "found no micromamba, mamba or conda; downloading $url"
    mkdir -p "${program%/*}" || exit
    if command -v curl >/dev/null; then
      curl --fail --location --retry 3 --progress-bar --output "$partial" "$url"
    else
      wget --output-document "$partial" "$url"
    fi || {
      rm -f "$partial"
      fail "cannot download $url (this needs curl or wget). Install micromamba, mamba or conda, and try again."
    }
    if [[ $(sha256sum <"$partial") != "${GRAFT_MICROMAMBA_SHA256:-$sum}  -" ]]; then
      rm -f "$partial"
      fail "$url does not have the expected SHA-256, so it was not used."
    fi
    chmod +x "$partial" && mv "$partial" "$program" || exit
  fi
  printf '%s\n' "$program"
}

create_environment() {
  local file=$1 prefix=$2 tool
  tool=$(type -P micromamba || type -P mamba || type -P conda || download_micromamba) || exit
  say "setting up ${file##*/} in $prefix; this happens once and takes a few minutes"
  if [[ ${tool##*/} == micromamba* ]]; then
    "$tool" create --yes --root-prefix "$graft_cache/mamba" --prefix "$prefix" --file "$file"
  else
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$tool" env create --prefix "$prefix" --file "$file"
  fi >&2 </dev/null || fail "${tool##*/} could not create the environment. Run the same command again to retry."
}

# Prints the prefix of the environment that a file describes. The prefix is named by the file's
# content, so clones share it and a changed file gets a new one.
ensure_environment() {
  local file=$1 sum prefix
  sum=$(sha256sum <"$file") || exit
  prefix=$graft_cache/envs/${sum:0:12}
  if [[ ! -e $prefix/.complete ]]; then
    mkdir -p "$graft_cache/envs" || fail "cannot create $graft_cache; set XDG_CACHE_HOME to a folder that you can write."
    (
      flock --nonblock 9 || { say "waiting for another set-up to finish" && flock 9; }
      [[ ! -e $prefix/.complete ]] || exit 0
      rm -rf "$prefix" # What an interrupted set-up left.
      create_environment "$file" "$prefix" 9>&-
      touch "$prefix/.complete"
    ) 9>"$prefix.lock" || exit
  fi
  printf '%s\n' "$prefix"
}

# Prints the major version of CUDA to build for, or 0 for the CPU. GRAFT_CUDA may name one; 1 asks for whichever fits.
cuda_version() {
  local asked=${GRAFT_CUDA:-} driver oldest
  [[ $asked =~ ^(|0|1|12|13)$ ]] || fail "GRAFT_CUDA must be 0, 1, 12 or 13, but it is '$asked'."
  if [[ $asked =~ ^(0|12|13)$ ]]; then
    echo "$asked"
  elif ! driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null) || [[ $driver != [0-9]* ]]; then
    echo $((asked ? 13 : 0))
  elif ((${driver%%.*} < 525)); then
    fail "CUDA 12 needs an NVIDIA driver of version 525 or later, and this one is ${driver%%.*}. Update it, or use the CPU: set GRAFT_CUDA=0 and train.device=cpu."
  else
    # CUDA 13 needs driver 580, and has no kernels for a compute capability below 7.5.
    oldest=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | tr -dc '0-9\n' | sort -n | head -n 1)
    echo $((${driver%%.*} >= 580 && oldest >= 75 ? 13 : 12))
  fi
}

# Prints the path of the environment file in the checkout $1 for $2, a result of cuda_version.
environment_file() {
  case $2 in
    0) echo "$1/environment.yml" ;;
    12) echo "$1/environment-cuda12.yml" ;;
    *) echo "$1/environment-cuda.yml" ;;
  esac
}

# Prints the version of CUDA that an environment file pins, if any. As CONDA_OVERRIDE_CUDA, it stands in for a driver.
pinned_cuda() { sed -n 's/^ *- cuda-version=//p' "$1"; }

# Prints the folders of this process's cgroups and of their ancestors, where they are usually mounted.
cgroup_folders() {
  local controllers path
  while IFS=: read -r _ controllers path; do
    path=${path%/}/
    while [[ $path == */* ]]; do
      path=${path%/*}
      echo "/sys/fs/cgroup/$controllers$path"
    done
  done </proc/self/cgroup
}

# Prints how many compilers to run at once. The largest unit takes over 2 GB to compile, so
# memory limits them as well as cores.
job_count() {
  local jobs folder file quota period bytes
  jobs=$(env -u OMP_NUM_THREADS nproc)
  at_most() { jobs=$(($1 < jobs ? $1 : jobs)); }
  at_most "$(awk '/MemAvailable/ { print int($2 / 2500000) + 1 }' /proc/meminfo)"
  while read -r folder; do
    read -r -d '' quota period < <(cat "$folder"/cpu.{max,cfs_quota_us,cfs_period_us} 2>/dev/null) || true
    [[ $quota != [1-9]* ]] || at_most $(((quota + period - 1) / period))
    for file in "$folder"/memory.{max,high,limit_in_bytes}; do
      bytes=$(cat "$file" 2>/dev/null) || continue
      [[ $bytes != [1-9]* ]] || at_most $((bytes / 2560000000))
    done
  done < <(cgroup_folders)
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((jobs > 0 ? jobs : 1))}"
}
