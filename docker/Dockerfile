# Built from the top of the checkout: docker build -f docker/Dockerfile .
FROM python:3.12-slim-bookworm AS build
RUN python -m venv /opt/careweb
COPY requirements.txt /source/
RUN /opt/careweb/bin/pip install --no-cache-dir -r /source/requirements.txt
COPY . /source/
RUN /opt/careweb/bin/pip install --no-cache-dir --no-deps /source

FROM python:3.12-slim-bookworm
# The Graphviz in pygraphviz's wheel needs these.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libexpat1 libglib2.0-0 libx11-6 libxext6 libxrender1 \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --no-create-home careweb \
    && install -d -o careweb -m 700 /cache
COPY --from=build /opt/careweb /opt/careweb
ENV PATH=/opt/careweb/bin:$PATH HOME=/tmp NUMBA_CACHE_DIR=/cache PYTHONUNBUFFERED=1
USER 10001
RUN careweb compile
EXPOSE 8000
ENTRYPOINT ["careweb"]
CMD ["web", "--host", "0.0.0.0"]
