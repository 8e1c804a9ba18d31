# From the repository's root: docker build -f deploy/Dockerfile -t mynah .
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
ARG EXTRAS=postgres
RUN apt-get update && apt-get install --yes --no-install-recommends binutils
COPY . /source
RUN python3 -m venv /opt/mynah \
 && /opt/mynah/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[${EXTRAS}]" \
 && /opt/mynah/bin/pip uninstall --yes pip
# What `mynah sandbox install` does, which needs a sandbox that a build does not have.
RUN kit=/source/bot/features/workbench/kit \
 && libraries=/opt/workbench/python$(python3 -c 'import sys; print(*sys.version_info[:2], sep=".")') \
 && python3 -m pip install --no-cache-dir --no-deps --no-compile --target $libraries -r $kit/requirements.txt \
 && cp $kit/matplotlibrc $kit/sitecustomize.py /opt/workbench \
 && cd $libraries && python3 - < $kit/finish.py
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
COPY --from=build /opt/workbench /opt/workbench
ENV PATH=/opt/mynah/bin:$PATH MYNAH_HOME=/data XDG_CACHE_HOME=/cache MYNAH_WORKBENCH=/opt/workbench
USER 10001
WORKDIR /data
VOLUME ["/data", "/cache"]
HEALTHCHECK --interval=2m --timeout=30s --start-period=1m CMD ["mynah", "status"]
ENTRYPOINT ["tini", "--", "mynah"]
CMD ["serve"]
