# Slipway with Temporal, PostgreSQL and Gitea, for a management cluster that you give it.
# docs/operating.md says what to put in .env. Only the API can be opened beyond this machine.
name: slipway

x-slipway: &slipway
  build:
    context: .
    dockerfile: deploy/Dockerfile
    args: {VERSION: "${SLIPWAY_VERSION:-dev}"}
  restart: unless-stopped
  stop_grace_period: 1m
  read_only: true
  cap_drop: [ALL]
  secrets: [kubeconfig]

x-settings: &settings
  PGPASSWORD: ${POSTGRES_PASSWORD:?put a new password in .env}
  SLIPWAY_DATABASE_URL: postgres://slipway@postgres/slipway?sslmode=disable
  SLIPWAY_TEMPORAL_ADDRESS: temporal:7233
  SLIPWAY_TEMPORAL_UI: http://localhost:8233
  SLIPWAY_KUBECONFIG: /run/secrets/kubeconfig
  SLIPWAY_API_URL: ${SLIPWAY_API_URL:-}
  SLIPWAY_API_MANAGEMENT_URL: ${SLIPWAY_API_MANAGEMENT_URL:-}
  SLIPWAY_GATEWAY_URL: ${SLIPWAY_GATEWAY_URL:-}

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 12
  start_period: 1m

services:
  api:
    <<: *slipway
    image: slipway-api:${SLIPWAY_VERSION:-dev}
    command: [slipway, serve]
    environment:
      <<: *settings
      SLIPWAY_API_LISTEN: ":8080"
      SLIPWAY_API_OPERATOR_TOKEN: ${SLIPWAY_API_OPERATOR_TOKEN:?put a new token of at least 20 characters in .env}
    ports: ["${SLIPWAY_BIND:-127.0.0.1}:8080:8080"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:8080/readyz"]

  worker:
    <<: *slipway
    image: slipway-worker:${SLIPWAY_VERSION:-dev}
    command: [slipway-worker]
    environment:
      <<: *settings
      SLIPWAY_CONFIG: /settings/git.yaml
      SLIPWAY_GIT_HOST: gitea
      SLIPWAY_GIT_URL: http://gitea:3000
      SLIPWAY_GIT_OWNER: slipway
    volumes: ["gitea-settings:/settings:ro"]
    depends_on:
      gitea-setup: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:9090/readyz"]

  postgres:
    image: postgres:18.6
    restart: unless-stopped
    environment:
      POSTGRES_USER: slipway
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a new password in .env}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host=127.0.0.1, --username=slipway]

  # It makes its own two databases, and the namespace default.
  temporal:
    image: temporalio/auto-setup:1.29.7
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: slipway
      POSTGRES_PWD: ${POSTGRES_PASSWORD:?put a new password in .env}
      DEFAULT_NAMESPACE_RETENTION: 720h
    ports: ["127.0.0.1:7233:7233"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, temporal, operator, cluster, health, "--address=temporal:7233"]

  temporal-ui:
    image: temporalio/ui:2.50.0
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_CSRF_COOKIE_INSECURE: "true"
    ports: ["127.0.0.1:8233:8080"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO/dev/null, "http://127.0.0.1:8080/"]

  gitea:
    image: &gitea gitea/gitea:1.25.5-rootless
    restart: unless-stopped
    environment:
      GITEA__security__INSTALL_LOCK: "true"
      GITEA__service__DISABLE_REGISTRATION: "true"
      GITEA__server__DISABLE_SSH: "true"
      GITEA__server__ROOT_URL: http://localhost:3000/
    volumes: ["gitea:/var/lib/gitea", "gitea-config:/etc/gitea"]
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:3000/api/healthz"]

  # Makes the user slipway, and once, a token for the worker.
  gitea-setup:
    image: *gitea
    # Root may write to the new volume. Gitea itself refuses to run as root.
    user: root
    environment:
      PASSWORD: ${GITEA_PASSWORD:?put a new password in .env}
    entrypoint: [sh, -ec]
    command:
      - |
        test ! -s /settings/git.yaml || exit 0
        su git -s /bin/sh -c 'gitea admin user list | grep -qw slipway ||
          gitea admin user create --admin --username slipway --password "$$PASSWORD" --email slipway@slipway.invalid --must-change-password=false'
        token=$$(su git -s /bin/sh -c 'gitea admin user generate-access-token --username slipway --token-name "worker-$$(date +%s)" --scopes write:repository,write:organization,write:user --raw')
        echo "git: {token: '$$token'}" >/settings/git.yaml
    volumes: ["gitea:/var/lib/gitea", "gitea-config:/etc/gitea", "gitea-settings:/settings"]
    depends_on:
      gitea: {condition: service_healthy}

secrets:
  kubeconfig:
    file: ${MANAGEMENT_KUBECONFIG:?put the path of the management cluster's kubeconfig in .env}

volumes: {postgres: {}, gitea: {}, gitea-config: {}, gitea-settings: {}}
