import type { Sandbox } from "../support/drover.js";

/** Returns a script that runs in every thread of every process, before anything else. */
function preload(shiftMs: number) {
  return `
    const os = require("node:os");
    const threads = require("node:worker_threads");
    const { userInfo } = os;
    os.userInfo = () => ({ ...userInfo(), username: "fixture" });

    const realNow = Date.now;
    Date.now = () => realNow() + ${shiftMs};
    globalThis.Date = new Proxy(Date, {
      construct: (Real, given, Wanted) => Reflect.construct(Real, given.length ? given : [Date.now()], Wanted),
    });
    threads.Worker = class extends threads.Worker {
      constructor(file, options = {}) {
        super(file, { ...options, execArgv: [...(options.execArgv ?? []), "--require", __filename] });
      }
    };
    require("node:module").syncBuiltinESMExports();`;
}

/** From now on the sandbox's commands run as the user `fixture`, on a clock that goes on from `now`. */
export function disguise(box: Sandbox, now: number) {
  box.env.NODE_OPTIONS = `--require ${JSON.stringify(box.write("disguise.cjs", preload(now - Date.now())))}`;
}
