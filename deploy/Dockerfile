# Build from the repository's root: docker build -f deploy/Dockerfile .
# A sandbox starts only with the security options that compose.yaml gives.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked && cp target/release/threadwright /usr/local/bin/

# Jobs see this image's programs, so add your projects' system libraries here. The bot installs toolchains itself.
FROM node:22-bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        bubblewrap build-essential ca-certificates curl git git-lfs openssh-client procps \
        python-is-python3 python3 python3-dev python3-pip python3-venv \
    && rm -rf /var/lib/apt/lists/*
# The versions that the tests run.
RUN npm install --global --no-audit --no-fund \
        @agentclientprotocol/claude-agent-acp@0.101.0 \
        @agentclientprotocol/codex-acp@2.13.0 \
        @google/gemini-cli@0.72.0 \
        opencode-ai@1.19.5 \
    && npm cache clean --force
RUN useradd --uid 10001 --user-group --home-dir /var/lib/threadwright threadwright \
    && install -d -o threadwright -g threadwright -m 700 /var/lib/threadwright
COPY --from=build /usr/local/bin/threadwright /usr/local/bin/

USER 10001:10001
WORKDIR /var/lib/threadwright
VOLUME /var/lib/threadwright
ENV THREADWRIGHT_CONFIG=/var/lib/threadwright/config.toml
HEALTHCHECK --interval=30s --timeout=15s --start-period=1m CMD ["threadwright", "health"]
ENTRYPOINT ["threadwright"]
CMD ["serve"]
