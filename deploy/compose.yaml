# Needs Docker Compose 2.24 or later. docs/guides/install.md has the steps.
name: threadwright

services:
  bot:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    # Collects processes that lose their parent.
    init: true
    # The bot stops within 11 s, and Docker would wait only 10.
    stop_grace_period: 30s
    # Keys, as NAME=value lines.
    env_file:
      - path: threadwright.env
        required: false
    volumes:
      - home:/var/lib/threadwright
    # A sandbox needs no capability, no device and no privileged mode.
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges=true
      # Docker's filter refuses new namespaces, mount and pivot_root. Each sandbox loads a filter of its own.
      - seccomp=unconfined
      # Docker's profile refuses mount.
      - apparmor=unconfined
      # Docker covers parts of /proc. Bubblewrap must mount a new one, and write to /proc/sys/user.
      - systempaths=unconfined

volumes:
  home:
