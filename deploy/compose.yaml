# Three nodes behind nginx, on http://localhost:8080. See docs/deployment.md for the variables.
name: currant

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  command: [serve, --host, 0.0.0.0, --config, /etc/currant.toml]
  environment:
    CURRANT_ADMIN_TOKEN: ${CURRANT_ADMIN_TOKEN:?make one with openssl rand -hex 32}
    CURRANT_MASTER_KEY: ${CURRANT_MASTER_KEY:?make one with openssl rand -hex 32}
    CURRANT_BASE_URL: ${CURRANT_BASE_URL:-http://localhost:8080}
    CURRANT_DATABASE_URL: postgres://currant:${POSTGRES_PASSWORD:?}@postgres/currant
    CURRANT_REDIS_URL: redis://:${REDIS_PASSWORD:?}@redis
  volumes:
    - ./cluster.toml:/etc/currant.toml:ro
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }
  init: true
  restart: unless-stopped
  stop_grace_period: 45s

services:
  node1: *node
  node2: *node
  node3: *node

  proxy:
    image: nginx:1.28
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
    depends_on:
      node1: { condition: service_healthy, restart: true }
      node2: { condition: service_healthy, restart: true }
      node3: { condition: service_healthy, restart: true }
    restart: unless-stopped

  postgres:
    image: pgvector/pgvector:pg17
    environment:
      POSTGRES_USER: currant
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 32}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, currant]
      interval: 2s
      start_period: 60s
    restart: unless-stopped

  redis:
    image: redis:8
    # It holds only leases, so it saves nothing.
    command:
      - redis-server
      - --save
      - ""
      - --requirepass
      - ${REDIS_PASSWORD:?make one with openssl rand -hex 32}
    restart: unless-stopped

networks:
  default:
    ipam:
      config:
        - subnet: 172.28.80.0/24

volumes:
  database:
