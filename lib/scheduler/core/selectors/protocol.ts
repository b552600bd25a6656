/** What the sandbox and its worker thread say to each other. */
export interface ScriptRequest {
  name: string;
  source: string;
  /** The argument for `select`, as JSON. Without one the script is only loaded. */
  argument?: string;
}

export type ScriptEnd =
  | { outcome: "returned"; json?: string }
  | { outcome: "error"; message: string; line?: number; column?: number }
  | { outcome: "timeout" };

export interface ScriptReply {
  end: ScriptEnd;
  /** The script's own time, without any wait for the worker. */
  milliseconds: number;
  /** Whether the engine may have been left unfit for another script. */
  spoiled: boolean;
}
