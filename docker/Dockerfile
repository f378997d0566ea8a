# Three images, built from the repository's root: --target spark, airflow or trainer.
FROM python:3.14-slim-trixie AS base
# Debian drops old versions, so pinned ones would soon stop installing. Triton compiles its launcher with gcc.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev make procps \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 aln \
    && install -d -o aln /opt/aln /workspace /home/aln/airflow/logs \
    && chown aln /home/aln/airflow
USER 1000
WORKDIR /opt/aln
COPY --chown=aln . .
RUN UV_NO_CACHE=1 make packages
ENV PATH=/opt/aln/.venv/bin:$PATH \
    ALN_WORKSPACE=/workspace \
    AIRFLOW__CORE__DAGS_FOLDER=/opt/aln/dags/aln_dags

FROM base AS spark
ENV ALN_CACHE=/opt/aln/cache \
    JAVA_HOME=/opt/aln/cache/java/lib/jvm \
    SPARK_CONF_DIR=/opt/aln/docker \
    PYSPARK_PYTHON=/opt/aln/.venv/bin/python
RUN aln setup --s3
CMD ["spark-class", "org.apache.spark.deploy.master.Master"]

# Spark's driver runs in the Airflow worker.
FROM spark AS airflow
RUN .bootstrap/bin/uv pip install --no-cache --python .venv/bin/python --no-deps -r docker/requirements.txt
ENV ALN_SPARK_PACKAGES=""
CMD ["airflow", "scheduler"]

# No Java. PyTorch's wheel includes CUDA, so the host needs only NVIDIA's driver and container toolkit.
FROM base AS trainer
RUN .bootstrap/bin/uv pip install --no-cache --python .venv/bin/python --no-deps -r docker/requirements.txt
CMD ["airflow", "celery", "worker", "--queues", "gpu", "--concurrency", "1"]
