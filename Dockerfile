# nodgate itself. Mount the folder with your agent and policy at /app, or build on this image.
FROM python:3.12-slim AS build
RUN python -m venv /opt/nodgate
COPY requirements-run.txt /src/
RUN /opt/nodgate/bin/pip install --no-cache-dir -r /src/requirements-run.txt
COPY . /src
# What your agent imports, such as its model's provider.
ARG PACKAGES=agent-framework-openai
# The commit, for the version, since .git stays outside.
ARG SOURCE_VERSION
RUN /opt/nodgate/bin/pip install --no-cache-dir -c /src/requirements-run.txt /src $PACKAGES

FROM python:3.12-slim
COPY --from=build /opt/nodgate /opt/nodgate
RUN useradd --uid 10001 --no-create-home nodgate && install -d -o nodgate /app /data
ENV PATH=/opt/nodgate/bin:$PATH HOST=0.0.0.0 PORT=3000 DATA_FOLDER=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /app
EXPOSE 3000
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import os, urllib.request as u; u.urlopen('http://127.0.0.1:' + os.environ['PORT'] + '/healthz', timeout=5)"]
ENTRYPOINT ["nodgate"]
CMD ["run"]
