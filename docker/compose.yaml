# docs/cluster.md lists the variables of docker/.env. No secret has a default.
name: aln

x-airflow: &airflow
  build: {context: .., dockerfile: docker/Dockerfile, target: airflow}
  restart: unless-stopped
  volumes:
    - ${ALN_WORKSPACE:?the directory with aln.yaml}:/workspace
    - airflow-logs:/home/aln/airflow/logs
  depends_on:
    migrate: {condition: service_completed_successfully}
    bucket: {condition: service_completed_successfully}
    redis: {condition: service_started}
  environment:
    AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?}
    AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?}
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_ALLOW_HTTP: "true"
    AWS_REGION: us-east-1
    ALN_GPU_QUEUE: gpu
    AIRFLOW_CONN_SPARK_DEFAULT: '{"conn_type": "spark", "host": "spark://spark-master", "port": 7077}'
    AIRFLOW__CORE__EXECUTOR: CeleryExecutor
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW_FERNET_KEY:?}
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__API__SECRET_KEY: ${AIRFLOW_SECRET:?}
    AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_SECRET:?}
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?}@postgres/airflow
    AIRFLOW__CELERY__RESULT_BACKEND: db+postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?}@postgres/airflow
    AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?}@redis:6379/0

x-spark: &spark
  build: {context: .., dockerfile: docker/Dockerfile, target: spark}
  restart: unless-stopped

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment: {POSTGRES_USER: airflow, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?}"}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck: {test: [CMD, pg_isready, -U, airflow], interval: 5s, retries: 20}

  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:?}"]

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: [server, -dir=/data, -s3, -master.telemetry=false]
    environment: {AWS_ACCESS_KEY_ID: "${S3_ACCESS_KEY:?}", AWS_SECRET_ACCESS_KEY: "${S3_SECRET_KEY:?}"}
    volumes: [s3:/data]

  bucket:
    image: chrislusf/seaweedfs:4.18
    restart: on-failure
    entrypoint: [sh, -c, "echo 's3.bucket.create -name aln' | weed shell -master=s3:9333"]
    depends_on: [s3]

  spark-master:
    <<: *spark
    command: [spark-class, org.apache.spark.deploy.master.Master, --host, spark-master]

  spark-worker:
    <<: *spark
    command: [spark-class, org.apache.spark.deploy.worker.Worker, "spark://spark-master:7077"]
    deploy: {replicas: 2}
    depends_on: [spark-master]

  migrate:
    <<: *airflow
    restart: "no"
    command: [airflow, db, migrate]
    depends_on:
      postgres: {condition: service_healthy}

  api-server:
    <<: *airflow
    command: [airflow, api-server]
    ports: ["127.0.0.1:8080:8080"]

  scheduler:
    <<: *airflow
    command: [airflow, scheduler]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]

  worker:
    <<: *airflow
    command: [airflow, celery, worker, --concurrency, "2"]

  trainer:
    <<: *airflow
    build: {context: .., dockerfile: docker/Dockerfile, target: trainer}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

volumes:
  airflow-logs:
  postgres:
  s3:
