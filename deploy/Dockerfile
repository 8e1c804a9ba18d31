# From the repository's root: docker build -f deploy/Dockerfile -t mynah .
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
ARG EXTRAS=postgres
RUN apt-get update && apt-get install --yes --no-install-recommends binutils
COPY . /source
RUN python3 -m venv /opt/mynah \
 && /opt/mynah/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[${EXTRAS}]" \
 && /opt/mynah/bin/pip uninstall --yes pip
# Debugging symbols and the libraries' own tests. The bytecode stays: a read-only container could not cache it.
RUN cd /opt/mynah/lib/python3*/site-packages \
 && strip --strip-debug xllamacpp/*.so uvloop/*.so \
 && find numpy Crypto -type d \( -name tests -o -name SelfTest \) -prune -exec rm -r {} +

FROM ${BASE}
# tini reaps what sandboxed commands leave behind. git fetches skills.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends bubblewrap ca-certificates git libgomp1 tini \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt /usr/share/locale /usr/share/man \
 && useradd --uid 10001 --home-dir /data mynah \
 && install --directory --owner mynah --group mynah --mode 700 /data /cache
COPY --from=build /opt/mynah /opt/mynah
ENV PATH=/opt/mynah/bin:$PATH MYNAH_HOME=/data XDG_CACHE_HOME=/cache
USER 10001
WORKDIR /data
VOLUME ["/data", "/cache"]
HEALTHCHECK --interval=2m --timeout=30s --start-period=1m CMD ["mynah", "status"]
ENTRYPOINT ["tini", "--", "mynah"]
CMD ["serve"]
