# The API, without torch. Build from the project's root: docker build -f docker/Dockerfile .
FROM python:3.11.11-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY clients/python clients/python
COPY service service
COPY model_repository model_repository
RUN python -m venv /opt/boxadjuster && /opt/boxadjuster/bin/pip install --no-cache-dir .

FROM python:3.11.11-slim-bookworm
COPY --from=build /opt/boxadjuster /opt/boxadjuster
# A new volume takes its owner from this folder.
RUN useradd --uid 10001 --create-home boxadjuster && install -d -o boxadjuster /models
USER 10001
ENV PATH=/opt/boxadjuster/bin:$PATH
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/readyz', timeout=4)"]
ENTRYPOINT ["boxadjuster"]
CMD ["serve", "--host", "0.0.0.0"]
