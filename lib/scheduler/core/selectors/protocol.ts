/** These are the messages between the sandbox and its worker thread. */
export interface ScriptRequest {
  name: string;
  source: string;
  /** This is the argument for `select`, as JSON. If it is absent, the script is only loaded. */
  argument?: string;
}

export type ScriptEnd =
  | { outcome: "returned"; json?: string }
  | { outcome: "error"; message: string; line?: number; column?: number }
  | { outcome: "timeout" };

export interface ScriptReply {
  end: ScriptEnd;
  /** This is the script's own time, without any wait for the worker. */
  milliseconds: number;
  /** It is true if the engine may have been left unfit for another script. */
  spoiled: boolean;
}
