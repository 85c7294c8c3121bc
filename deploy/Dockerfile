# One image for Airflow and Spark, since Spark's workers need the same Python and firstbite as the driver.
FROM python:3.14-slim-bookworm
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/*
RUN pip install --no-cache-dir 'uv>=0.14,<0.15'

WORKDIR /opt/firstbite
COPY . .
RUN uv sync --locked --no-cache --no-editable --no-default-groups --all-extras --group postgres

RUN useradd --create-home firstbite && mkdir /home/firstbite/airflow && chown firstbite /home/firstbite/airflow
USER firstbite
ENV PATH=/opt/firstbite/.venv/bin:$PATH
