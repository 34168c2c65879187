# From the checkout's root:  docker build -f deploy/Dockerfile --build-arg VERSION=v0.1.0 -t slipway:v0.1.0 .
FROM golang:1.26.8-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN --mount=type=cache,target=/root/.cache/go-build make build VERSION=$VERSION

FROM alpine:3.22.2
# Only repositories in a folder need git.
RUN apk add --no-cache git && adduser -D -u 65532 -h /var/lib/slipway slipway
COPY --from=build /src/bin/slipway /src/bin/slipway-worker /src/bin/slipway-provider /src/bin/slipway-agent-linux-amd64 /src/bin/slipway-agent-linux-arm64 /usr/local/bin/
USER 65532
CMD ["slipway", "serve", "--api-listen=:8080"]
