/** The variables of Currant's own environment that a command inherits. */

const PROXY_VARIABLES = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
const NPM_VARIABLES = ["NPM_CONFIG_REGISTRY", "NPM_CONFIG_CACHE", "NPM_CONFIG_USERCONFIG"];

/** What launchers such as `npx` and `uvx` need to find runtimes, registries and their caches. */
export const INHERITED_VARIABLES: readonly string[] = [
  ...["PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE"],
  ...["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"],
  ...["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"],
  ...[...PROXY_VARIABLES, ...NPM_VARIABLES].flatMap((name) => [name, name.toLowerCase()]),
  ...["UV_CACHE_DIR", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_NATIVE_TLS", "PIP_INDEX_URL"],
  ...["DENO_DIR", "JAVA_HOME", "VOLTA_HOME", "PYENV_ROOT", "ASDF_DATA_DIR", "DOCKER_HOST"],
];

/** Every process starts through this program, so it is the one that Deno must be allowed to run. */
export const LAUNCHER = "/usr/bin/env";

export function getInheritedEnvironment(): Record<string, string> {
  return Object.fromEntries(
    Object.entries(Deno.env.toObject()).filter(([name]) => INHERITED_VARIABLES.includes(name)),
  );
}
