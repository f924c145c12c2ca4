# Any Debian-based image with Python 3.11 or newer will do as BASE.
ARG BASE=python:3.12.8-slim-bookworm
FROM ${BASE}

# LightGBM needs OpenMP, and rasterio's wheel needs expat.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 libexpat1 \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE /tmp/source/
COPY pipeline /tmp/source/pipeline
RUN python3 -m venv /opt/standmap \
    && /opt/standmap/bin/pip install --no-cache-dir --constraint /tmp/source/constraints.txt '/tmp/source[hdf4]' \
    && rm -rf /tmp/source
# numba's cache holds the sources' times, whose fractions of a second do not survive in an image.
RUN package="$(echo /opt/standmap/lib/python3*/site-packages/standmap)" \
    && find "$package" -name '*.py' -exec touch --date=2027-01-01 {} + \
    && /opt/standmap/bin/python -m compileall -q "$package"

# Kernels are compiled now, for a processor level rather than for the machine that builds the image.
# x86-64-v3 needs AVX2; `generic` runs anywhere.
ARG CPU=x86-64-v3
ENV PATH=/opt/standmap/bin:$PATH \
    NUMBA_CPU_NAME=${CPU} \
    NUMBA_CPU_FEATURES=""
COPY deploy/warm.py deploy/entrypoint.sh /opt/standmap/
RUN NUMBA_CACHE_DIR=/opt/standmap/warm/numba MPLCONFIGDIR=/opt/standmap/warm/matplotlib python /opt/standmap/warm.py \
    && chmod -R a+rX /opt/standmap/warm \
    && install -d -m 1777 /data

USER 10001:10001
WORKDIR /data
ENTRYPOINT ["sh", "/opt/standmap/entrypoint.sh"]
CMD ["--help"]
