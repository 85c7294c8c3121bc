# Airflow on PostgreSQL, Spark, the feed service, the console and an S3 server, seeded with the demo, to try things out.
#
#   make .env && docker compose up --build
#
# With the secrets in .env, there is then:
#   http://localhost:8080  Airflow, for the user admin with AIRFLOW_PASSWORD
#   http://localhost:8000  the feed service, with SERVE_TOKEN
#   http://localhost:8600  the console, with CONSOLE_PASSWORD
name: firstbite

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${S3_KEY:?run make .env}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?run make .env}

x-s3-client: &s3-client
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-alerts: &alerts
  FIRSTBITE_ALERT_URLS: ${FIRSTBITE_ALERT_URLS:-}
  FIRSTBITE_LAUNCH_TEAM_URLS: ${FIRSTBITE_LAUNCH_TEAM_URLS:-}
  FIRSTBITE_CONSOLE_URL: ${FIRSTBITE_CONSOLE_URL:-http://localhost:8600}

x-firstbite: &firstbite
  build: { context: ., dockerfile: deploy/Dockerfile }
  init: true
  environment: *s3-client

x-airflow: &airflow
  <<: *firstbite
  environment:
    <<: [*s3-client, *alerts]
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?run make .env}@postgres/airflow
    AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_JWT_SECRET:?run make .env}
    AIRFLOW__API__SECRET_KEY: ${AIRFLOW_SECRET_KEY:?run make .env}
    AIRFLOW_PASSWORD: ${AIRFLOW_PASSWORD:?run make .env}
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://airflow-api:8080/execution/
    AIRFLOW__CORE__DAGS_FOLDER: /opt/firstbite/dags
    AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: "2"
    AIRFLOW_VAR_FIRSTBITE_INPUT: s3://firstbite/input
    AIRFLOW_VAR_FIRSTBITE_STORE: s3://firstbite/store
    AIRFLOW_VAR_FIRSTBITE_ENGINE: ${FIRSTBITE_ENGINE:-duckdb}
    AIRFLOW_VAR_FIRSTBITE_SPARK_MASTER: spark://spark-master:7077
    # The demo's days are not today's, so nothing runs until someone asks.
    FIRSTBITE_NIGHTLY_CRON: ""
    FIRSTBITE_WEEKLY_CRON: ""
    FIRSTBITE_HOUSEKEEPING_CRON: ""
  volumes: [airflow:/home/firstbite/airflow]
  depends_on:
    airflow-init: { condition: service_completed_successfully }
    seed: { condition: service_completed_successfully }

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck: { test: pg_isready --host 127.0.0.1 --username airflow, interval: 3s, retries: 30 }

  s3:
    image: chrislusf/seaweedfs:4.48  # Versions 4.12 to 4.20 can keep a core busy for ever while idle.
    command: >-
      server -dir=/data -s3 -ip.bind=0.0.0.0 -master.telemetry=false
      -volume.port=8334 -volume.max=32 -master.volumeSizeLimitMB=1024
    environment: *s3-keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: [s3:/data]
    healthcheck: { test: "wget --quiet --spider http://127.0.0.1:8333/status", interval: 3s, retries: 30 }

  seed:
    <<: *firstbite
    command: python deploy/seed.py firstbite
    depends_on:
      s3: { condition: service_healthy }

  serve:
    <<: *firstbite
    command: firstbite serve --store s3://firstbite/store --log s3://firstbite/input --host 0.0.0.0 --port 8000 --workers 2
    environment:
      <<: *s3-client
      FIRSTBITE_SERVE_TOKEN: ${SERVE_TOKEN:?run make .env}
    ports: ["127.0.0.1:8000:8000"]
    stop_grace_period: 30s  # It finishes its requests, and seals its events.
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 5s
      retries: 30
    depends_on:
      seed: { condition: service_completed_successfully }

  console:
    <<: *firstbite
    command: firstbite console --input s3://firstbite/input --store s3://firstbite/store --host 0.0.0.0 --port 8600
    environment:
      <<: [*s3-client, *alerts]
      FIRSTBITE_CONSOLE_PASSWORD: ${CONSOLE_PASSWORD:?run make .env}
    ports: ["127.0.0.1:8600:8600"]
    depends_on:
      seed: { condition: service_completed_successfully }

  spark-master:
    <<: *firstbite
    command: spark-class org.apache.spark.deploy.master.Master --host spark-master --webui-port 8081
    ports: ["127.0.0.1:8081:8081"]

  spark-worker:
    <<: *firstbite
    command: spark-class org.apache.spark.deploy.worker.Worker spark://spark-master:7077 --work-dir /tmp/spark
    depends_on: [spark-master]

  airflow-init:
    <<: *airflow
    command:
      - sh
      - -c
      - >-
        printf '{"admin": "%s"}' "$$AIRFLOW_PASSWORD" > ~/airflow/simple_auth_manager_passwords.json.generated
        && airflow db migrate
    depends_on:
      postgres: { condition: service_healthy }

  airflow-api:
    <<: *airflow
    command: airflow api-server
    ports: ["127.0.0.1:8080:8080"]

  airflow-scheduler:
    <<: *airflow
    command: airflow scheduler

  airflow-dag-processor:
    <<: *airflow
    command: airflow dag-processor

volumes:
  airflow:
  postgres:
  s3:
