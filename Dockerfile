FROM python:3.11-slim-bookworm AS build
ENV PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1
WORKDIR /source
RUN python -m venv /opt/notifier
COPY requirements/base.txt requirements/
RUN /opt/notifier/bin/pip install --no-deps --requirement requirements/base.txt
COPY . .
RUN /opt/notifier/bin/pip install --no-deps --no-build-isolation .

FROM python:3.11-slim-bookworm
RUN useradd --create-home --uid 10001 notifier
COPY --from=build /opt/notifier /opt/notifier
ENV PATH=/opt/notifier/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/notifier
EXPOSE 8000
CMD ["notifier", "web", "--host", "0.0.0.0", "--port", "8000"]
