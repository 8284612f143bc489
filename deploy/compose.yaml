# ad_assets and its Postgres on one machine. docs/deployment.md explains it.
name: ad-assets

services:
  ad-assets:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    user: ${OWNER:?Set it to the uid and gid that own the working folder}
    volumes:
      - ${FOLDER:?Set it to the working folder, which holds ad_assets.toml}:/data
    env_file: ${FOLDER}/secrets.env
    environment:
      AD_ASSETS_POSTGRES__URL: env:DATABASE_URL
      DATABASE_URL: postgresql://ad_assets@postgres/ads
      PGPASSWORD: ${POSTGRES_PASSWORD:?Choose one}
    ports:
      - 127.0.0.1:3000:3000 # Dagster's UI has no login
    init: true
    stop_grace_period: 90s # runs record their end first
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: ad_assets
      POSTGRES_DB: ads
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    ports:
      - 127.0.0.1:5432:5432
    healthcheck: # over TCP, since the server that sets the database up listens on a socket alone
      test: pg_isready --host 127.0.0.1 --username ad_assets --dbname ads
      interval: 5s
      start_period: 60s
    restart: unless-stopped

volumes:
  postgres:
