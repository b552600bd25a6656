import { existsSync } from "node:fs";
import { z } from "zod";
import type { NodeContext } from "../node-context.js";
import { LaunchError, type Sandbox, type SandboxOptions, type Variables } from "../sandbox.js";
import { messageOf, whenAborted } from "../system.js";
import { type ContainerOptions, createArguments } from "./arguments.js";
import { attach } from "./attach.js";
import { type Engine, NO_SUCH_PROGRAM, removeContainer, runEngine } from "./engine.js";
import { whyNoContainerStarts } from "./probe.js";

const stateSchema = z.object({ Status: z.string(), OOMKilled: z.boolean() });
const NEVER_STARTED = /^(created|configured|initialized)$/;
const NOT_FOUND_EXIT = 127;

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
  const imageVariables = await new Promise<Variables>((resolve, reject) => {
    context.engines.ensureImage(engine, image).then(resolve, reject);
    whenAborted(options.terminate, () => resolve({}));
  });
  return new ContainerSandbox(context, {
    engine,
    image,
    imageVariables,
    options,
    isGpuNode: context.gpus.count > 0,
  });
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
      if (!NO_SUCH_PROGRAM.test(message)) throw await this.launchErrorFor(message);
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

  /** A fault that stops every container is permanent on a local node, where a retry would meet the same engine. */
  private async launchErrorFor(message: string): Promise<LaunchError> {
    const { engine, options } = this.container;
    const isBroken =
      this.context.isLocal && !options.terminate.aborted && (await whyNoContainerStarts(engine));
    return isBroken
      ? new LaunchError(`${engine.name} cannot start any container on this machine: ${message}`, true)
      : new LaunchError(`its container did not start: ${message}`);
  }

  private async runContainer(variables: Variables): Promise<number> {
    const { engine, options } = this.container;
    const release = this.context.watchdog.track(`${engine.name}:${options.mark}`);
    try {
      await runEngine(engine.name, createArguments(this.container, variables, this.isWrapped), {
        env: options.secrets,
      });
      options.terminate.throwIfAborted();
      const { exitCode, stderr, sawLastReading } = await attach(this.container, this.isWrapped);
      if (exitCode !== 0 && !sawLastReading && !options.terminate.aborted) await this.inspect(stderr);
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
    if (state.OOMKilled)
      options.onMeasurement({ peakMiB: options.assignment.size.memoryMiB, exceeded: true });
  }
}
