FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY dashboard dashboard
COPY decisions decisions
COPY static static
COPY templates templates
RUN python -m venv /opt/whyscale
RUN /opt/whyscale/bin/pip install --no-cache-dir '.[aws,pdf,postgres]'

FROM python:3.11-slim
# Pango and a font are for PDF reports.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-dejavu-core libharfbuzz-subset0 libpangoft2-1.0-0 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /tmp --no-create-home whyscale \
    && install -d -o whyscale -g whyscale /data
COPY --from=build /opt/whyscale /opt/whyscale
ENV PATH=/opt/whyscale/bin:$PATH PYTHONUNBUFFERED=1 WHYSCALE_DATA_DIR=/data WHYSCALE_LOGIN=true
# A number, so that Kubernetes can check runAsNonRoot.
USER 10001:10001
EXPOSE 8000
ENTRYPOINT ["whyscale"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
