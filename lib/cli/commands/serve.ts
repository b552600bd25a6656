import { resolve } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { ConflictError } from "../../model/errors.js";
import { seconds } from "../../model/units.js";
import { type CommonFlags, command, parsedBy, wholeNumber } from "../command.js";
import { findRuntime } from "../find-runtime.js";
import { answer, say } from "../output.js";
import { refuseDeployment, whenFolderIsFree } from "../scheduler.js";
import { stopSignal, whenAborted } from "../signals.js";
import { commandLine } from "../target.js";
import { lines } from "../text.js";

interface Flags extends CommonFlags {
  port?: number;
  schedule?: number | false;
  lambdaConcurrency?: number;
}

const LONGEST_SCHEDULE_MS = 86_400_000;

export function serveCommand(): Command {
  return command("serve", "Keep the embedded runtime up, and resume its work", "drover serve --port 8600")
    .option("--port <port>", "the loopback port (default: a free one)", wholeNumber(0, 65_535))
    .option("--schedule <duration|off>", "the pause between sweeps (default: 1s)", schedule)
    .option(
      "--lambda-concurrency <count>",
      "how many functions may run at once (default: 1000)",
      wholeNumber(1),
    )
    .action(async (flags: Flags) => {
      refuseDeployment(flags, "serve");
      const stopped = stopSignal();
      const { startHost } = await import("../host/host.js");
      const { port, schedule: scheduleMs, lambdaConcurrency } = flags;
      const host = await whenFolderIsFree(async () => {
        const other = await findRuntime(resolve(flags.state));
        if (!other) return startHost(flags, { port, scheduleMs, lambdaConcurrency, verbose: true });
        throw new ConflictError(
          `A runtime is already serving ${flags.state}, at ${other.url}. Use it, stop it, or give another --state.`,
        );
      });
      try {
        const { url, apiUrl, jobMachineArn } = host.connection;
        answer(flags, { url, apiUrl, jobMachineArn }, () =>
          lines(
            `Serving ${flags.state} at ${url}. Ctrl-C stops it.`,
            `Submit a job from another terminal with \`${commandLine(flags, "submit", "FILE")}\`.`,
          ),
        );
        await Promise.race([whenAborted(stopped), host.failed]);
      } finally {
        await host.close();
      }
      say("Stopped. Unfinished work goes on at the next `serve`, `run` or `wait`.");
    });
}

function schedule(text: string): number | false {
  if (text === "off") return false;
  const milliseconds = parsedBy(seconds)(text) * 1000;
  if (milliseconds > 0 && milliseconds <= LONGEST_SCHEDULE_MS) return milliseconds;
  throw new InvalidArgumentError("Give a pause above 0 and up to a day, or off.");
}
