import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { superviseToEnd } from "../shutdown.js";
import { exitCodeOf } from "../system.js";
import { type ContainerOptions, containerLimitBytes } from "./arguments.js";
import { runEngine } from "./engine.js";
import { WrapperReadings } from "./wrapper.js";

/** At most this much is kept of an unfinished line of stderr, and of the engine's own messages. */
const MAX_STDERR_CHARACTERS = 4096;
const SIGNAL_RETRY_MS = 200;

interface ContainerExit {
  exitCode: number;
  /** This is the end of the engine's stderr, without the wrapper's readings. */
  stderr: string;
  sawLastReading: boolean;
}

/** Starts a container that has been created, and waits until it has exited or must be removed by force. */
export async function attach(
  { engine, options }: ContainerOptions,
  isWrapped: boolean,
): Promise<ContainerExit> {
  const client = spawn(engine.name, ["start", "--attach", options.mark], {
    // Podman notes a memory kill in a file called oom, wherever it was started.
    cwd: options.scratch.folder,
    stdio: ["ignore", options.outputFd, "pipe"],
    detached: true,
  });
  const closed = once(client, "close");
  const readings = new WrapperReadings(containerLimitBytes(options), options.onMeasurement);
  let stderr = "";
  let unfinished = "";
  client.stderr?.on("data", (data: Buffer) => {
    if (!isWrapped) options.print(data);
    const lines = (unfinished + data.toString()).split("\n");
    unfinished = (lines.pop() ?? "").slice(-MAX_STDERR_CHARACTERS);
    for (const line of lines)
      if (!readings.take(line)) stderr = `${stderr}${line}\n`.slice(-MAX_STDERR_CHARACTERS);
  });

  const isRunning = (): boolean =>
    client.exitCode === null && client.signalCode === null && readings.names?.length !== 0;
  // A container that is still starting refuses the signal.
  const terminate = (): Promise<unknown> =>
    runEngine(engine.name, ["kill", "--signal=TERM", options.mark]).catch(async () => {
      await sleep(SIGNAL_RETRY_MS);
      if (isRunning()) await terminate();
    });
  await superviseToEnd(
    {
      exited: Promise.race([closed, readings.listed]),
      isRunning: async () => isRunning(),
      names: async () => readings.names ?? ["its container"],
      sendSigterm: async () => void terminate(),
      sendSigkill: async () => void client.kill("SIGKILL"),
    },
    options,
  );
  const [code, signal] = await closed;
  return {
    exitCode: readings.exitCode ?? exitCodeOf(code, signal),
    stderr: stderr + unfinished,
    sawLastReading: readings.isComplete,
  };
}
