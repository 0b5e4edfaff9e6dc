# See docs/deployment.md. Settings come from the file .env beside this one.
name: careweb

x-careweb: &careweb
  image: careweb:local
  pull_policy: never
  environment:
    DATABASE_URL: postgres://careweb:${DATABASE_PASSWORD:?Set it in .env}@database/careweb
    CELERY_BROKER_URL: redis://:${BROKER_PASSWORD:?Set it in .env}@broker/0
    CAREWEB_SECRET_KEY: ${CAREWEB_SECRET_KEY:?Set it in .env}
    CAREWEB_URL: https://${CAREWEB_HOST:?Set it in .env}
    CAREWEB_WORKER_MEMORY_MB: ${CAREWEB_WORKER_MEMORY_MB:-}
    CAREWEB_DATABASE_DISK: /cache # Docker keeps every volume on one disk.
    CAREWEB_DATABASE_MB: ${CAREWEB_DATABASE_MB:-}
    CAREWEB_IDLE_MINUTES: ${CAREWEB_IDLE_MINUTES:-}
    CAREWEB_OIDC_ISSUER: ${CAREWEB_OIDC_ISSUER:-}
    CAREWEB_OIDC_CLIENT_ID: ${CAREWEB_OIDC_CLIENT_ID:-}
    CAREWEB_OIDC_CLIENT_SECRET: ${CAREWEB_OIDC_CLIENT_SECRET:-}
    CAREWEB_OIDC_NAME: ${CAREWEB_OIDC_NAME:-}
    CAREWEB_OIDC_TRUST_EMAIL: ${CAREWEB_OIDC_TRUST_EMAIL:-}
  init: true
  read_only: true
  tmpfs: [/tmp] # Uploads pass through here, and are gone when the container ends.
  volumes: [compiled:/cache]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  networks: [inside]
  restart: unless-stopped
  depends_on:
    migrate: { condition: service_completed_successfully }

services:
  migrate:
    <<: *careweb
    build: { context: .., dockerfile: docker/Dockerfile }
    command: [migrate]
    restart: "no"
    logging: { driver: none } # It prints the one-time link for the first account.
    depends_on:
      database: { condition: service_healthy }
      broker: { condition: service_healthy }

  # The volume keeps the first image's code, which a later one does not use. This spares its first studies the wait.
  compile:
    <<: *careweb
    command: [compile]
    restart: "no"
    cpu_shares: 2

  web:
    <<: *careweb
    command: [web, --host, 0.0.0.0]
    networks: [inside, front] # Single sign-on must reach its provider.
    healthcheck:
      test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('localhost', 8000); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
      interval: 15s

  quick-worker:
    <<: *careweb
    command: [worker, --queue, quick]
    deploy: { replicas: 2 }

  study-worker:
    <<: *careweb
    command: [worker, --queue, studies]
    cpu_shares: 128 # Pages go first.
    deploy: { replicas: 2 }

  database:
    image: postgres:17
    # A failed statement and its error can quote a patient's row.
    command: [postgres, -c, log_min_messages=log, -c, log_min_error_statement=panic, -c, log_error_verbosity=terse, -c, jit=off, -c, max_wal_size=4GB]
    environment:
      POSTGRES_USER: careweb
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD}
      POSTGRES_INITDB_ARGS: --data-checksums
    shm_size: 1gb
    volumes: [database:/var/lib/postgresql/data]
    networks: [inside]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host, localhost, --username, careweb]
      interval: 5s
      retries: 60

  broker:
    image: redis:7
    # Nothing is saved: jobs are rows in the database, and lost messages are sent again.
    command: [redis-server, --save, "", --requirepass, "${BROKER_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${BROKER_PASSWORD}
    networks: [inside]
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  proxy:
    image: caddy:2
    environment:
      CAREWEB_HOST: ${CAREWEB_HOST}
      CAREWEB_TLS: ${CAREWEB_TLS:-internal}
    ports: ["80:80", "443:443"]
    volumes: [./Caddyfile:/etc/caddy/Caddyfile:ro, ./certificates:/certificates:ro, proxy:/data]
    networks: [front]
    restart: unless-stopped

networks:
  front:
  inside: { internal: true } # The database, broker and workers can reach nothing outside.

volumes:
  compiled:
  database:
  proxy:
