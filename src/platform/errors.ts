/** Every stable error code, with the HTTP status that carries it. */
const STATUS = {
  VALIDATION_FAILED: 400,
  /** Only the audit log sees it, because the client has left. */
  REQUEST_CANCELLED: 400,
  UNAUTHORIZED: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  NODE_NOT_FOUND: 404,
  REPOSITORY_NOT_FOUND: 404,
  BRANCH_NOT_FOUND: 404,
  WORKSPACE_NOT_FOUND: 404,
  CONNECTION_NOT_FOUND: 404,
  METHOD_NOT_ALLOWED: 405,
  REQUEST_TIMEOUT: 408,
  NODE_ALREADY_EXISTS: 409,
  REPOSITORY_EXISTS: 409,
  BRANCH_EXISTS: 409,
  BRANCH_IN_USE: 409,
  BRANCH_CHANGED: 409,
  MERGE_CONFLICT: 409,
  VERSION_CONFLICT: 409,
  USER_ID_RETIRED: 409,
  CONNECTION_EXISTS: 409,
  CONNECTION_HAS_TOOLS: 409,
  TOOLS_IN_USE: 409,
  PAYLOAD_TOO_LARGE: 413,
  RATE_LIMITED: 429,
  INTERNAL: 500,
  CONFIG_INVALID: 500,
  MASTER_KEY_MISSING: 500,
  MASTER_KEY_WRONG: 500,
  REMOTE_FAILED: 502,
  STORE_UNAVAILABLE: 503,
  EMBEDDINGS_UNAVAILABLE: 503,
} as const;

export type ErrorCode = keyof typeof STATUS;

/** A failure whose message is written for the caller, and is safe to show to them. */
export class CurrantError extends Error {
  override readonly name = "CurrantError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly details?: Record<string, unknown>,
  ) {
    super(message);
  }

  get status(): (typeof STATUS)[ErrorCode] {
    return STATUS[this.code];
  }

  toJSON(): { code: ErrorCode; message: string; details?: Record<string, unknown> } {
    return { code: this.code, message: this.message, details: this.details };
  }
}

export function invalid(message: string, details?: Record<string, unknown>): CurrantError {
  return new CurrantError("VALIDATION_FAILED", message, details);
}

export function forbidden(message: string): CurrantError {
  return new CurrantError("FORBIDDEN", message);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Someone else's text, made short and inert enough to stand inside a message. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}…` : text);
}
