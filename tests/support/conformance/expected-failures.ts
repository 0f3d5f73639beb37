const [NEWEST, OLDER] = ["2026-07-28", "2025-11-25"];

const PROMPTS = [
  "prompts-list",
  "prompts-get-simple",
  "prompts-get-with-args",
  "prompts-get-embedded-resource",
  "prompts-get-with-image",
];
const READS = ["resources-read-text", "resources-read-binary", "resources-templates-read"];

/**
 * The server checks that a package of functions cannot pass, by revision, as `scenario:check`, or as one
 * name where the two are the same. `says` is the runner's complaint, so no other cause is excused.
 */
export const LEFT_OUT = [
  {
    reason: "A package has no prompts",
    says: /Method not found: "prompts\//,
    [NEWEST]: [
      ...PROMPTS,
      "caching:sep-2549-prompts-list-caching-hints",
      "input-required-result-non-tool-request:sep-2322-non-tool-incomplete",
    ],
    [OLDER]: PROMPTS,
  },
  {
    reason: "A package completes no arguments",
    says: /Method not found: "completion\/complete"/,
    [NEWEST]: ["completion-complete"],
    [OLDER]: ["completion-complete"],
  },
  {
    reason: "Resources are nodes and widgets, so none has a test:// URI",
    says: /has no resource "test:\/\//,
    [NEWEST]: READS,
    [OLDER]: [...READS, "resources-subscribe", "resources-unsubscribe"],
  },
  {
    reason: "A function's log is for the server alone",
    says: /Unknown tool "test_tool_with_logging"/,
    [OLDER]: ["tools-call-with-logging"],
  },
];
