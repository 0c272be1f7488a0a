# The bot and a durable Redis. APP is the folder with your approvals.yaml, .env and agent.py:
#
#     APP=/srv/approvals docker compose -f deploy/compose.yaml up --build
name: nodgate

services:
  bot:
    build:
      context: ..
      args:
        PACKAGES: ${PACKAGES:-agent-framework-openai}
        SOURCE_VERSION: ${SOURCE_VERSION:-}
    env_file: ${APP:?Set APP to the folder with your approvals.yaml and .env}/.env
    environment:
      REDIS_URL: redis://redis:6379/0
      HOST: 0.0.0.0
      PORT: "3000"
    volumes:
      - ${APP}:/app:ro
      # The only place where tools can write. The image names it in DATA_FOLDER.
      - files:/data
      # Compose has read .env already, and the container's user may not be allowed to.
      - /dev/null:/app/.env:ro
    ports:
      - 127.0.0.1:3000:3000
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      redis:
        condition: service_healthy

  redis:
    image: redis:7
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    volumes:
      - data:/data
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s

volumes:
  data:
  files:
