# The four services on one machine, with PostgreSQL, Prometheus and Grafana.
# `python deploy/new_secrets.py` writes the .env file that this needs. See docs/deploy.md.
name: whichnext

x-service: &service
  build: {context: ., target: cpu}
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  logging: &logging {driver: local}  # it rotates, which the default does not
  volumes: ["store:/store", "cache:/cache", /tmp]

x-variables: &variables
  WHICHNEXT_TOKEN: ${WHICHNEXT_TOKEN:?run python deploy/new_secrets.py}
  WHICHNEXT_METRICS_TOKEN: ${WHICHNEXT_METRICS_TOKEN:?run python deploy/new_secrets.py}
  WHICHNEXT_STORE_URL: file:///store

services:
  coordinator:
    <<: *service
    command: [service, coordinator]
    environment:
      <<: *variables
      WHICHNEXT_ALLOW_HOST: coordinator ${WHICHNEXT_ALLOW_HOST:-}
      WHICHNEXT_PUBLIC_URL: ${WHICHNEXT_PUBLIC_URL:-}
      WHICHNEXT_ENCODER: ${WHICHNEXT_ENCODER:-}
      WHICHNEXT_ALLOW_ROOT: /images
      WHICHNEXT_DATABASE_URL: postgresql://whichnext@postgres:5432/whichnext
      PGPASSWORD: &database-password ${POSTGRES_PASSWORD:?run python deploy/new_secrets.py}
      WHICHNEXT_FEATURE_EXTRACTION_URL: http://feature-extraction:8000
      WHICHNEXT_MODEL_TRAINING_URL: http://model-training:8000
      WHICHNEXT_QUERY_STRATEGY_URL: http://query-strategy:8000
    volumes:
      - store:/store
      - cache:/cache
      - data:/data
      - ${IMAGES_FOLDER:-no-images}:/images:ro
      - /tmp
    ports: ["127.0.0.1:${COORDINATOR_PORT:-8000}:8000"]
    networks: [default, database]
    depends_on:
      postgres: {condition: service_healthy}
      feature-extraction: {condition: service_started}
      model-training: {condition: service_started}
      query-strategy: {condition: service_started}

  feature-extraction:
    <<: *service
    command: [service, feature-extraction]
    environment:
      <<: *variables
      WHICHNEXT_ALLOW_HOST: feature-extraction
    volumes: ["store:/store", "cache:/cache", "weights:/weights", /tmp]

  model-training:
    <<: *service
    command: [service, model-training]
    environment:
      <<: *variables
      WHICHNEXT_ALLOW_HOST: model-training

  query-strategy:
    <<: *service
    command: [service, query-strategy]
    environment:
      <<: *variables
      WHICHNEXT_ALLOW_HOST: query-strategy

  postgres:
    image: postgres:17-bookworm
    restart: unless-stopped
    logging: *logging
    shm_size: 256mb
    environment:
      POSTGRES_USER: whichnext
      POSTGRES_DB: whichnext
      POSTGRES_PASSWORD: *database-password
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      # Over TCP, as the server that sets up a new volume answers on its socket and then stops.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=whichnext]
      interval: 5s
      start_period: 60s

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    logging: *logging
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=30d
    secrets: [metrics-token]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    image: grafana/grafana:12.3.7
    restart: unless-stopped
    logging: *logging
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run python deploy/new_secrets.py}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/whichnext.json
      # By default Grafana calls outside for each of these.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/whichnext.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/whichnext.yml:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    depends_on: [prometheus]

secrets:
  metrics-token: {environment: WHICHNEXT_METRICS_TOKEN}

networks:
  database: {internal: true}

volumes:
  postgres:
  store:
  weights:
  cache:
  data:
  no-images:
  prometheus:
  grafana:
