# From the root of the repository: docker build -f deploy/Dockerfile -t roost .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /image/roost ./cmd/roost
# The decision log goes to /tmp unless --data names a place.
RUN mkdir -m 1777 /image/tmp

FROM scratch
COPY --from=build /image /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
USER 65532:65532
ENTRYPOINT ["/roost"]
