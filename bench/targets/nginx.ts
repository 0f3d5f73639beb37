/** One nginx worker as a reverse proxy. It parses no body, so it is a limit and not a peer. */
import { join } from "node:path";
import type { Target } from "../harness/comparison.ts";
import { installProgram } from "../harness/conda.ts";
import { scratchFolder } from "../harness/folders.ts";
import { HOST, type Server, startServer } from "../harness/server.ts";

function buildConfig(upstream: Server, port: string): string {
  const temporaryPaths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    .map((name) => `${name}_temp_path ${name};`);
  return `
    ${
    Deno.uid() === 0 ? "user root;" : ""
  } daemon off; master_process off; pid nginx.pid; error_log stderr;
    events {}
    http {
      access_log off; keepalive_requests 10000000; ${temporaryPaths.join(" ")}
      upstream remote {
        server ${new URL(upstream.origin).host}; keepalive 64; keepalive_requests 10000000;
      }
      server {
        listen ${HOST}:${port};
        location / {
          proxy_pass http://remote; proxy_http_version 1.1; proxy_set_header Connection "";
          proxy_max_temp_file_size 0;
        }
      }
    }`;
}

export async function startNginx(upstream: Server): Promise<Target> {
  const program = await installProgram("nginx", "1");
  const directory = scratchFolder();
  const server = await startServer({
    command(port): string[] {
      const file = join(directory, "nginx.conf");
      Deno.writeTextFileSync(file, buildConfig(upstream, port));
      return [program, "-p", directory, "-c", file, "-e", "stderr"];
    },
    readyPath: "/streams",
  });
  return { ...server, endpoint: { url: `${server.origin}/mcp` } };
}
