# The `nimkit` command: the mock, the gateway and the benchmark. Build it from the repository's root:
#   docker build -f deploy/Dockerfile -t nimkit .
FROM python:3.12-slim AS build
RUN pip install --no-cache-dir hatchling
WORKDIR /source
COPY pyproject.toml ./
RUN python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
print(*project['dependencies'], *project['optional-dependencies']['redis'], sep='\n')" >/requirements.txt
COPY . ./
RUN pip install --no-cache-dir --no-build-isolation --no-deps --prefix /install .

FROM python:3.12-slim
# The dependencies have a layer of their own, so a change to the source does not install them again.
COPY --from=build /requirements.txt /
RUN pip install --no-cache-dir --requirement /requirements.txt
COPY --from=build /install /usr/local
ENV PYTHONUNBUFFERED=1
# Numeric, so that Kubernetes can verify runAsNonRoot. Any other uid works too.
USER 1000:1000
ENTRYPOINT ["nimkit"]
