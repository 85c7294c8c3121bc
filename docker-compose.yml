# Airflow on PostgreSQL, Spark and an S3 server, seeded with the demo. It is for trying things out.
#
#   make .env && docker compose up --build
#
# Airflow is then at http://localhost:8080, with the user admin and the AIRFLOW_PASSWORD in .env.
name: firstbite

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${S3_KEY:?run make .env}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?run make .env}

x-s3-client: &s3-client
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-firstbite: &firstbite
  build: { context: ., dockerfile: deploy/Dockerfile }
  init: true
  environment: *s3-client

x-airflow: &airflow
  <<: *firstbite
  environment:
    <<: *s3-client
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
    image: chrislusf/seaweedfs:4.18
    command: server -dir=/data -s3 -ip.bind=0.0.0.0 -master.telemetry=false -volume.max=32 -master.volumeSizeLimitMB=1024
    environment: *s3-keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: [s3:/data]
    healthcheck: { test: "wget --quiet --spider http://127.0.0.1:8333/status", interval: 3s, retries: 30 }

  seed:
    <<: *firstbite
    command: python deploy/seed.py firstbite
    depends_on:
      s3: { condition: service_healthy }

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
