# Build it in the clone's root: docker build -f deploy/Dockerfile -t ad-assets .
FROM python:3.11-slim

# For Kubernetes: --build-arg PACKAGES=dagster-k8s
ARG PACKAGES=""
COPY pyproject.toml README.md requirements.txt /opt/source/
COPY ad_assets /opt/source/ad_assets
# The pins are those that the tests ran with.
RUN pip install --no-cache-dir --constraint /opt/source/requirements.txt /opt/source $PACKAGES

# /data is your working folder, with ad_assets.toml. No setting or secret is in the image.
# The Helm chart gives each run's pod the other folder as its DAGSTER_HOME.
RUN install --directory --owner 1000 /data /opt/dagster/dagster_home
USER 1000
ENV HOME=/tmp
WORKDIR /data
EXPOSE 3000
CMD ["ad-assets", "ui", "--host", "0.0.0.0"]
