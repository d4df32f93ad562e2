# A fleet on one host. docs/deploy.md says what goes in .env and config/.
name: whyscale

x-whyscale: &whyscale
  build: .
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - { path: .env, required: false }
  environment: &environment
    WHYSCALE_SECRET_KEY: ${WHYSCALE_SECRET_KEY:?put one from `openssl rand -hex 32` in .env}
    # Apart from the URL, so that no character in it needs escaping.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?put one from `openssl rand -hex 32` in .env}
    WHYSCALE_DATABASE_URL: postgres://whyscale@postgres:5432/whyscale
    WHYSCALE_BROKER_URL: redis://redis:6379/0
    WHYSCALE_BASE_URL: ${WHYSCALE_BASE_URL:-http://localhost:8000}
    WHYSCALE_CONFIG: /etc/whyscale/whyscale.yaml
    WHYSCALE_LOGIN: "true"
  volumes:
    - &configuration
      type: bind
      source: ./config/whyscale.yaml
      target: /etc/whyscale/whyscale.yaml
      read_only: true
      bind: { create_host_path: false }
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

services:
  postgres:
    image: postgres:17
    # Enough for six workers at their peak.
    command: [postgres, -c, max_connections=300]
    restart: unless-stopped
    environment:
      POSTGRES_USER: whyscale
      POSTGRES_PASSWORD: *password
    volumes: ["records:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the image's first-time set-up already answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=whyscale]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:7
    restart: unless-stopped
    # Pending work is in the database, so Redis has nothing to keep.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, -p, "6379", ping]
      interval: 5s

  migrate:
    <<: *whyscale
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  web:
    <<: *whyscale
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    # On loopback, for a TLS proxy on this host.
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
      timeout: 10s
      start_period: 60s

  # Only workers hold cluster credentials. For more of them: docker compose up --scale worker=4
  worker:
    <<: *whyscale
    command: [worker, --probe-dir, /tmp/probe]
    healthcheck: &probe
      test: [CMD, whyscale, probe, /tmp/probe]
      interval: 30s
      timeout: 10s
      start_period: 60s
    stop_grace_period: 15s
    environment:
      <<: *environment
      KUBECONFIG: /etc/whyscale/kubeconfig
    volumes:
      - *configuration
      - type: bind
        source: ./config/kubeconfig
        target: /etc/whyscale/kubeconfig
        read_only: true
        bind: { create_host_path: false }

  beat:
    <<: *whyscale
    command: [beat, --probe-dir, /tmp/probe]
    healthcheck: *probe

volumes:
  records:
