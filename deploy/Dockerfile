# Build from the repository's root: docker build -f deploy/Dockerfile .
# A sandbox starts only with the security options that compose.yaml gives. try-image.sh builds and tries it.
ARG RUNTIME_BASE=node:22-bookworm-slim

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked && cp target/release/threadwright /usr/local/bin/

# Jobs see this image's programs, so add your projects' system libraries here. The bot installs toolchains itself.
FROM $RUNTIME_BASE
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        bubblewrap build-essential ca-certificates chromium curl fonts-liberation git git-lfs jq openssh-client \
        pkg-config procps python-is-python3 python3 python3-dev python3-pip python3-venv ripgrep \
    && rm -rf /var/lib/apt/lists/*
# It installs the toolchains. This is the release that the bot would otherwise fetch at its first install.
ARG MICROMAMBA_RELEASE=https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0
RUN case $(uname -m) in \
        aarch64) platform=aarch64 sum=9f93b974adcb4d166996af969b6cd371287d1a3e52733704727884d9b74cb7a7 ;; \
        *) platform=64 sum=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3 ;; \
    esac \
    && curl -fsSL -o /usr/local/bin/micromamba "$MICROMAMBA_RELEASE/micromamba-linux-$platform" \
    && echo "$sum  /usr/local/bin/micromamba" | sha256sum --check \
    && chmod 755 /usr/local/bin/micromamba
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
