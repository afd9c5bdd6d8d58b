# From the top of the checkout:
#   docker build --file deploy/Dockerfile --tag IMAGE .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked && cp target/release/gke-drift /gke-drift

# The C library and CA roots of the same Debian release as above, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /gke-drift /usr/local/bin/gke-drift
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
EXPOSE 9843
ENTRYPOINT ["/usr/local/bin/gke-drift"]
CMD ["--help"]
