/** The state folder cannot be used as it is: it is damaged, too new, or on a full disk. */
export class StateFolderError extends Error {
  override readonly name: string = "StateFolderError";
}

/** Another runtime holds the state folder. */
export class StateFolderBusy extends StateFolderError {
  override readonly name = "StateFolderBusy";

  constructor(readonly stateDir: string) {
    super(`Another Drover runtime is using ${stateDir}.`);
  }
}

/** This is a refusal that a caller of AWS would get, under the service's own name for it. */
export class ServiceError extends Error {
  constructor(
    override readonly name: string,
    message: string,
    readonly status = 400,
  ) {
    super(message);
  }
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // LevelDB wraps what went wrong in an error that only says what it was doing.
  return error.cause instanceof Error ? messageOf(error.cause) : error.message;
}

export function hasCode(error: unknown, code: string): boolean {
  return error instanceof Error && (("code" in error && error.code === code) || hasCode(error.cause, code));
}
