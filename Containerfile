# One image for the server, the agent and the sweep. helm/fabricwatch/README.md says how to use it.
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN scripts/install build \
    && cargo build --locked --release --workspace --bin fabricwatch --bin fabricwatch-agent

FROM docker.io/library/debian:bookworm-slim
# The agent loads the providers, and the sweep libibumad, only at run time. `linktest` runs perftest.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates ibverbs-providers libelf1 libibumad3 libibverbs1 perftest zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 /data
COPY --from=build /source/target/release/fabricwatch /source/target/release/fabricwatch-agent /usr/local/bin/
USER 65532:65532
WORKDIR /data
# The agent's spool, since this user has no home folder.
ENV XDG_STATE_HOME=/data
# TLS, by the server's own CA. Its certificate and the tokens that name it are in /data, beside the database.
EXPOSE 9470
CMD ["fabricwatch", "serve", "--listen", "0.0.0.0:9470"]
