# Targets: cpu (the default), gpu (PyTorch on CUDA) and gpu-onnx (onnxruntime on CUDA, which is smaller).
# CUDA's libraries come as wheels, and the driver from the host, so all three share one base.
FROM python:3.11-slim-bookworm AS slim

FROM slim AS build-cpu
WORKDIR /source
ENV VIRTUAL_ENV=/opt/whichnext UV_CONSTRAINT=/source/constraints.txt UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
COPY constraints.txt pyproject.toml ./
RUN python -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir -c constraints.txt uv
RUN /opt/uv/bin/uv venv /opt/whichnext \
 && /opt/uv/bin/uv pip install -r pyproject.toml --extra postgres --extra s3 --extra cluster

FROM build-cpu AS build-gpu
RUN /opt/uv/bin/uv pip install -r pyproject.toml --extra torch

# The two onnxruntime wheels own the same folder, so one must go before the other comes.
FROM build-cpu AS build-gpu-onnx
RUN /opt/uv/bin/uv pip uninstall onnxruntime \
 && /opt/uv/bin/uv pip install "onnxruntime-gpu[cuda,cudnn]==$(sed -n 's/^onnxruntime==\([0-9.]*\).*/\1/p' constraints.txt)"

# A layer of its own, so that a change to the source installs no library again.
FROM build-cpu AS build-package
COPY . .
RUN /opt/uv/bin/uv pip install --no-deps --prefix /opt/package .

FROM slim AS base
# A new named volume takes the owner of the folder that it covers.
RUN useradd --uid 10001 --user-group --home-dir /cache --no-create-home whichnext \
 && install -d -o whichnext -g whichnext /data /store /cache /weights /images
ENV PATH=/opt/whichnext/bin:$PATH \
    HOME=/cache \
    HF_HOME=/weights \
    WHICHNEXT_DATA=/data \
    WHICHNEXT_CACHE=/cache/whichnext \
    WHICHNEXT_HOST=0.0.0.0 \
    WHICHNEXT_PORT=8000 \
    ORT_DISABLE_TELEMETRY=1 \
    HF_HUB_DISABLE_TELEMETRY=1 \
    PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /data
EXPOSE 8000
# http.client, unlike urllib, ignores a proxy that the environment names.
HEALTHCHECK --interval=15s --timeout=10s --start-period=120s CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['WHICHNEXT_PORT'])); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["whichnext"]
CMD ["serve"]

FROM base AS base-gpu
# With `cuda`, a container that was given no card refuses to start.
ENV WHICHNEXT_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM base-gpu AS gpu
COPY --from=build-gpu /opt/whichnext /opt/whichnext
COPY --from=build-package /opt/package /opt/whichnext

FROM base-gpu AS gpu-onnx
COPY --from=build-gpu-onnx /opt/whichnext /opt/whichnext
COPY --from=build-package /opt/package /opt/whichnext

FROM base AS cpu
COPY --from=build-cpu /opt/whichnext /opt/whichnext
COPY --from=build-package /opt/package /opt/whichnext
