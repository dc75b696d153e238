# graft on Debian, with no Python or compiler. docs/install.md shows how to build and run the image.
ARG BASE=debian:12-slim

FROM $BASE AS build
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl
# 0 for the CPU, or CUDA's version: 12 or 13.
ARG CUDA=0
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/root/.cache/graft \
    GRAFT_CUDA=$CUDA ./run build && GRAFT_CUDA=$CUDA ./run exec cmake --install build --prefix /opt/graft >/dev/null

FROM $BASE
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 graft && install --directory --owner graft --group graft /work
COPY --from=build /opt/graft /opt/graft
# Downloads are kept with the runs, so they outlast the container, and `docker run --user` can write them.
ENV PATH=/opt/graft/bin:$PATH XDG_CACHE_HOME=/work/.cache NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000:1000
WORKDIR /work
ENTRYPOINT ["graft"]
CMD ["--help"]
