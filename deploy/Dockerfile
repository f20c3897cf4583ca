# The three programs in one image, which runs the worker unless told otherwise.
# Build it from the repository's root:
#
#   docker build -f deploy/Dockerfile -t jobhook .

# This image has git, from which Go takes the version that the programs report.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/ ./cmd/...

# Alpine comes with the CA roots that deliveries need, and a wget for health checks.
FROM alpine:3.22
COPY --from=build /out/ /usr/local/bin/
USER 65532:65532
ENV JOBHOOK_HTTP_ADDR=:8080
EXPOSE 8080
CMD ["worker"]
