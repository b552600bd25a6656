import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { z } from "zod";
import type { NodeContext } from "../node-context.js";
import { LaunchError, type Sandbox, type SandboxOptions, type Variables } from "../sandbox.js";
import { exitCodeOf, messageOf, whenAborted } from "../system.js";
import { type ContainerOptions, containerLimitBytes, createArguments } from "./arguments.js";
import { type Engine, removeContainer, runEngine } from "./engine.js";
import { WrapperReadings } from "./wrapper.js";

const stateSchema = z.object({ Status: z.string(), OOMKilled: z.boolean() });
const NEVER_STARTED = /^(created|configured|initialized)$/;
const NO_SUCH_PROGRAM = /executable file .*not found|exec: .*no such file/i;
const NOT_FOUND_EXIT = 127;
/** At most this much is kept of an unfinished line of stderr, and of the engine's own messages. */
const MAX_STDERR_CHARACTERS = 4096;

export async function openContainerSandbox(
  context: NodeContext,
  engine: Engine,
  image: string,
  options: SandboxOptions,
): Promise<Sandbox> {
  // Docker would make the folder, empty and owned by root.
  const missing = options.assignment.volumes.find(({ hostPath }) => !existsSync(hostPath));
  if (missing) throw new LaunchError(`the volume ${missing.hostPath} is not on this node`);
  // A pull that other attempts may be waiting for goes on without this one.
  await new Promise<void>((resolve, reject) => {
    context.engines.ensureImage(engine, image).then(resolve, reject);
    whenAborted(options.terminate, resolve);
  });
  return new ContainerSandbox(context, { engine, image, options, isGpuNode: context.gpus.count > 0 });
}

/** Runs the command in a new container for each item, always under the same name. */
class ContainerSandbox implements Sandbox {
  /** This becomes false once the image has turned out to have no shell. */
  private isWrapped = true;

  constructor(
    private readonly context: NodeContext,
    private readonly container: ContainerOptions,
  ) {}

  async run(variables: Variables): Promise<number> {
    const { command, shell } = this.container.options.assignment;
    try {
      return await this.runContainer(variables);
    } catch (error) {
      const message = messageOf(error);
      if (!NO_SUCH_PROGRAM.test(message)) throw new LaunchError(`its container did not start: ${message}`);
      if (this.isWrapped && (shell || typeof command !== "string")) {
        this.isWrapped = false;
        return this.run(variables);
      }
      if (typeof command === "string") {
        throw new LaunchError(
          `the image ${this.container.image} has no ${shell?.[0] ?? "/bin/sh"} to run a command`,
          true,
        );
      }
      this.container.options.print(Buffer.from(`drover: ${command[0]}: not found\n`));
      return NOT_FOUND_EXIT;
    }
  }

  private async runContainer(variables: Variables): Promise<number> {
    const { engine, options } = this.container;
    const release = this.context.watchdog.track(`${engine.name}:${options.mark}`);
    try {
      await runEngine(engine.name, createArguments(this.container, variables, this.isWrapped), {
        env: options.secrets,
      });
      options.terminate.throwIfAborted();
      const readings = new WrapperReadings(containerLimitBytes(options), options.onMemory);
      const { exitCode, stderr } = await this.attach(readings);
      if (exitCode !== 0 && !readings.isComplete && !options.terminate.aborted) await this.inspect(stderr);
      if (this.isWrapped) options.print(Buffer.from(stderr));
      return exitCode;
    } finally {
      await removeContainer(engine.name, options.mark).catch((error) =>
        this.context.log(`Could not remove the container ${options.mark}: ${messageOf(error)}`),
      );
      release();
    }
  }

  /**
   * Starts the container and waits for it. `stderr` is the end of the engine's stderr, without the wrapper's
   * readings.
   */
  private async attach(readings: WrapperReadings): Promise<{ exitCode: number; stderr: string }> {
    const { engine, options } = this.container;
    const client = spawn(engine.name, ["start", "--attach", options.mark], {
      // Podman notes a memory kill in a file called oom, wherever it was started.
      cwd: options.scratch.folder,
      stdio: ["ignore", options.outputFd, "pipe"],
      detached: true,
    });
    let stderr = "";
    let unfinished = "";
    client.stderr?.on("data", (data: Buffer) => {
      if (!this.isWrapped) options.print(data);
      const lines = (unfinished + data.toString()).split("\n");
      unfinished = (lines.pop() ?? "").slice(-MAX_STDERR_CHARACTERS);
      for (const line of lines)
        if (!readings.take(line)) stderr = `${stderr}${line}\n`.slice(-MAX_STDERR_CHARACTERS);
    });
    const releases = [
      // A container that is not running refuses the signal. That does no harm, because it is removed afterwards.
      whenAborted(options.terminate, () =>
        runEngine(engine.name, ["kill", "--signal=TERM", options.mark]).catch(() => {}),
      ),
      whenAborted(options.kill, () => client.kill("SIGKILL")),
    ];
    try {
      const [code, signal] = await once(client, "close");
      return { exitCode: exitCodeOf(code, signal), stderr: stderr + unfinished };
    } finally {
      for (const release of releases) release();
    }
  }

  /**
   * Asks the engine about a failure that the wrapper did not report. Throws the engine's message if the
   * container never ran.
   */
  private async inspect(stderr: string): Promise<void> {
    const { engine, options } = this.container;
    const reply = await runEngine(engine.name, [
      "container",
      "inspect",
      "--format",
      "{{json .State}}",
      options.mark,
    ]);
    const state = stateSchema.parse(JSON.parse(reply));
    if (NEVER_STARTED.test(state.Status)) throw new Error(stderr.trim());
    if (state.OOMKilled) options.onMemory({ peakMiB: options.assignment.size.memoryMiB, exceeded: true });
  }
}
