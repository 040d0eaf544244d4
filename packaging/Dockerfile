# From the repository's root:
#   docker build -f packaging/Dockerfile -t infersweep .
# For GPUs, add --build-arg BACK_END=cuda or BACK_END=rocm.

ARG BACK_END=cpu
ARG CPU_IMAGE=docker.io/library/debian:12-slim

FROM $CPU_IMAGE AS cpu-build
FROM $CPU_IMAGE AS cpu-run
# The runtime image has cuBLASLt and NCCL.
FROM docker.io/nvidia/cuda:13.0.2-devel-ubuntu24.04 AS cuda-build
FROM docker.io/nvidia/cuda:13.0.2-runtime-ubuntu24.04 AS cuda-run
# Only the complete image has RCCL.
FROM docker.io/rocm/dev-ubuntu-24.04:7.0.2-complete AS rocm-build
FROM docker.io/rocm/dev-ubuntu-24.04:7.0.2-complete AS rocm-run

FROM ${BACK_END}-build AS build
COPY . /source
RUN /source/scripts/package --all-gpus

FROM ${BACK_END}-run
COPY --from=build /source/build/packages/*.deb /tmp/
RUN apt-get update \
  && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    /tmp/*.deb ca-certificates openmpi-bin \
  && rm -rf /tmp/*.deb /var/lib/apt/lists/*
WORKDIR /sweeps
CMD ["infersweep", "--help"]
