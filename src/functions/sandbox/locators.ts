/** Deno finds its cache of packages by these. A sandbox has no permission to read even them. */
export const LOCATORS = [
  ...["DENO_DIR", "HOME", "XDG_CACHE_HOME", "NPM_CONFIG_REGISTRY"],
  ...["LOCALAPPDATA", "USERPROFILE", "SYSTEMROOT"],
];
