# Build from the project's root: docker build -f deploy/Dockerfile -t currant .
FROM denoland/deno:debian-2.9.6

WORKDIR /opt/currant
COPY deno.json import_map.json deno.lock main.ts ./
COPY actors actors
COPY bin bin
COPY cli cli
COPY machines machines
COPY src src
# The first run downloads the dependencies.
RUN bin/currant --version && chown -R deno:deno "$DENO_DIR" && install -d -o deno -g deno /data

# The data folder and currant.toml are found in the working folder.
USER deno
WORKDIR /data
VOLUME /data
EXPOSE 8080

HEALTHCHECK --interval=5s --start-period=60s CMD ["deno", "eval", \
  "Deno.exit((await fetch('http://127.0.0.1:8080/readyz')).ok ? 0 : 1)"]
ENTRYPOINT ["/opt/currant/bin/currant"]
CMD ["serve", "--host", "0.0.0.0"]
