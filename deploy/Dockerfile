# From the root of the repository: docker build -f deploy/Dockerfile -t roost .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /roost ./cmd/roost

FROM scratch
COPY --from=build /roost /roost
USER 65532:65532
ENTRYPOINT ["/roost"]
