# From the repository's root:  docker build --file deploy/Dockerfile --tag weft:0.1.0 .
# Choose a CUDA that the nodes' driver supports. NVIDIA's devel and runtime images include NCCL.
ARG CUDA=12.8.1
ARG SYSTEM=ubuntu24.04

FROM nvidia/cuda:${CUDA}-devel-${SYSTEM} AS build
WORKDIR /src
COPY scripts/install-packages scripts/packages.txt scripts/
RUN scripts/install-packages build package
COPY . .
# Warnings are errors only with the compiler that the project is tested with. An image without the
# NCCL backend would be of no use, so that is an error.
RUN cmake --preset default -DBUILD_TESTING=OFF -DWEFT_WERROR=OFF \
 && cmake --build build --target package \
 && test -e build/lib/weft/libweft_nccl.so

FROM nvidia/cuda:${CUDA}-runtime-${SYSTEM}
# The Helm chart uses curl to give agents their credentials.
RUN --mount=from=build,source=/src/build,target=/build \
    apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      /build/weft_*.deb curl ibverbs-providers systemd-standalone-sysusers \
 && install -d -o 24810 -g 24810 /var/lib/weft /run/weft \
 && rm -rf /var/lib/apt/lists/*
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 24810:24810
EXPOSE 24810 24811 24812
ENTRYPOINT ["weftd"]
