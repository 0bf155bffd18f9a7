FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X paidonce/internal/cli.release=$VERSION" -o /paidonce .

FROM alpine:3.22
RUN apk add --no-cache ca-certificates su-exec \
 && adduser -D -H -u 10001 paidonce \
 && install -d -o paidonce -g paidonce -m 700 /data
COPY --from=litestream/litestream:0.5.18 /usr/local/bin/litestream /usr/local/bin/litestream
COPY --from=build /paidonce /opt/paidonce/paidonce
COPY deploy/entrypoint.sh deploy/litestream.yml /opt/paidonce/
COPY deploy/paidonce.sh /usr/local/bin/paidonce
RUN chmod 755 /opt/paidonce/entrypoint.sh /usr/local/bin/paidonce && chmod 644 /opt/paidonce/litestream.yml

# Fly.io gives the volume to this user.
USER paidonce
WORKDIR /data
ENV PAIDONCE_ADDR=:8080 PAIDONCE_DB=/data/paidonce.db
EXPOSE 8080
ENTRYPOINT ["/opt/paidonce/entrypoint.sh"]
