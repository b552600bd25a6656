import { resolve } from "node:path";
import { sendSignal } from "../../agent/system.js";
import { StateFolderBusy } from "../../embedded/errors.js";
import { ConflictError } from "../../model/errors.js";
import type { CommonFlags } from "../command.js";
import { findRuntime, whenFolderIsFree } from "../find-runtime.js";
import { HAND_OVER_SIGNAL } from "./background.js";
import { type Host, type HostOptions, startHost } from "./host.js";

/** Starts the runtime of a `serve`. One in the background or in a console is asked to hand over to it. */
export function startServing(flags: CommonFlags, options: Omit<HostOptions, "owner">): Promise<Host> {
  return whenFolderIsFree(async () => {
    const other = await findRuntime(resolve(flags.state), { isSuccessor: true });
    if (!other) return startHost(flags, { ...options, owner: "serve" });
    if (other.owner !== "background" && other.owner !== "console") {
      throw new ConflictError(
        `A runtime is already serving ${flags.state}, at ${other.url}. Use it, stop it, or give another --state.`,
      );
    }
    sendSignal(other.pid, HAND_OVER_SIGNAL);
    throw new StateFolderBusy(flags.state);
  });
}
