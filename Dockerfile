# Docker's default profiles block the namespaces that the sandbox makes, so run the image with:
#
#   docker run --env-file archon.env -p 8000:8000 -v archon-data:/data \
#     --security-opt seccomp=unconfined --security-opt apparmor=unconfined \
#     --security-opt systempaths=unconfined IMAGE
#
# An env file cannot hold a key of several lines: mount it and set ARCHON_PRIVATE_KEY_FILE.

FROM node:22-trixie-slim AS node

FROM python:3.11-slim-trixie

RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        bubblewrap build-essential ca-certificates curl gh git jq pkg-config ripgrep tini \
    && rm -rf /var/lib/apt/lists/*

COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
    && ln -s ../lib/node_modules/npm/bin/npx-cli.js /usr/local/bin/npx \
    && npm install --global --allow-scripts=bun --no-audit --no-fund bun@1 \
    && npm cache clean --force

# Archon has a venv of its own, so that a repository's tests do not see its packages.
RUN --mount=target=/src \
    pip install --no-cache-dir --constraint /src/constraints.txt uv \
    && python -m venv /opt/archon \
    && /opt/archon/bin/pip install --no-cache-dir --constraint /src/constraints.txt /src \
    && ln -s /opt/archon/bin/archon /usr/local/bin/archon

RUN useradd --create-home --uid 1000 archon && install -d -o archon -g archon -m 700 /data
USER archon
WORKDIR /home/archon
ENV ARCHON_DATA_DIR=/data
VOLUME /data
EXPOSE 8000

HEALTHCHECK CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8000/healthz"]
ENTRYPOINT ["tini", "--", "archon"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
