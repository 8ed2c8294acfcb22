# docs/reference/deployment.md says how to start it, and what to change for production.
# compose.postgres.yaml puts it on PostgreSQL in place of Redis.
name: tercet

x-tercet: &tercet
  build: { context: .., dockerfile: docker/Dockerfile }
  environment:
    PUBLIC_URL: ${PUBLIC_URL:-http://localhost:8080}
    STORE: redis://:${REDIS_PASSWORD:?set it in docker/.env}@redis:6379
    TERCET_SECRET: ${TERCET_SECRET:?set it in docker/.env}
    TERCET_KEY: ${TERCET_KEY:?set it in docker/.env}
    FILES_ROOT: /app/files
  volumes:
    - ./tercet.yaml:/app/tercet.yaml:ro
    - ../examples/file-assistant/src:/app/src:ro
    - ../docs:/app/files:ro
    # A worker writes the file of a large result, and any gateway serves it.
    - results:/app/.tercet
  depends_on:
    redis: { condition: service_healthy }
  # tasks.drain, and 15 s to close.
  stop_grace_period: 40s
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']

services:
  nginx:
    image: nginx:1.28-alpine
    ports: ['127.0.0.1:8080:8080']
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
    # nginx looks its upstreams up once, so it restarts when Compose replaces one.
    depends_on:
      mcp: &gateway { condition: service_healthy, restart: true }
      a2a: *gateway
      anp: *gateway
    restart: unless-stopped

  mcp:
    <<: *tercet
    entrypoint: [tercet-mcp-gateway]

  a2a:
    <<: *tercet
    entrypoint: [tercet-a2a-gateway]

  anp:
    <<: *tercet
    entrypoint: [tercet-anp-gateway]

  worker:
    <<: *tercet
    entrypoint: [tercet-worker]
    deploy: { replicas: 2 }

  redis:
    image: redis:7-alpine
    command:
      [redis-server, --appendonly, 'yes', --maxmemory-policy, noeviction, --requirepass, '${REDIS_PASSWORD}']
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, 'redis-cli ping | grep -q PONG']
      interval: 5s
    volumes: [redis:/data]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ['127.0.0.1:9090:9090']
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ['127.0.0.1:3000:3000']
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in docker/.env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tercet.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/tercet.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/tercet.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/tercet.json:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  results:
  redis:
  prometheus:
  grafana:
