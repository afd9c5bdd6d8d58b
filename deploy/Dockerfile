# From the top of the checkout, with BuildKit:
#   docker buildx build --platform linux/amd64 --file deploy/Dockerfile --tag IMAGE .

FROM rust:1.95-trixie AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked && cp target/release/gke-drift /gke-drift

# The same Debian release as above, for its C library.
FROM debian:trixie-slim
# The user gets an entry in /etc/passwd, because ssh refuses to run without one.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 65532 nonroot \
    && useradd --uid 65532 --gid 65532 --create-home --shell /usr/sbin/nologin nonroot
COPY --from=build /gke-drift /usr/local/bin/gke-drift
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
WORKDIR /home/nonroot
EXPOSE 9843
# tini reaps the children of a git that was killed for taking too long.
ENTRYPOINT ["/usr/bin/tini", "--", "/usr/local/bin/gke-drift"]
CMD ["--help"]
