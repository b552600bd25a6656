import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { isAbsolute, resolve } from "node:path";
import type { NodeContext } from "../node-context.js";
import { runtimeHints } from "../runtime-hints.js";
import { LaunchError, type Sandbox, type SandboxOptions, type Variables } from "../sandbox.js";
import { type RunningCommand, superviseToEnd } from "../shutdown.js";
import { exitCodeOf, findProgram, isFolder, messageOf, sendSignal } from "../system.js";
import { Cgroup } from "./cgroup.js";
import { inheritedVariables } from "./environment.js";
import { killAll } from "./kill.js";
import { birthOf, MARK_VARIABLE, programNames } from "./process-table.js";
import { ProcessTree } from "./process-tree.js";
import type { ProcessTracker } from "./tracker.js";

/**
 * This script joins the cgroup, if there is one, before the command can fork or allocate. It then becomes the
 * command.
 */
const LAUNCHER = '[ -z "$1" ] || echo 0 >"$1" || exit 126; shift; exec "$@"';

/** Under a cgroup the kernel does the killing, and samples only refine the peak. */
const SAMPLE_MS = { cgroup: 100, tree: 20 };

function workdirOf({ assignment: { workdir, folder, files }, scratch }: SandboxOptions, tmp: string): string {
  if (files) return resolve(scratch.work, workdir ?? ".");
  if (workdir === undefined) return folder !== undefined && isFolder(folder) ? folder : tmp;
  if (folder === undefined && !isAbsolute(workdir)) {
    throw new LaunchError(
      `the workdir ${workdir} is relative, and the job has no folder to start from`,
      true,
    );
  }
  const path = resolve(folder ?? "/", workdir);
  if (!isFolder(path)) throw new LaunchError(`the workdir ${path} is not a folder on this node`);
  return path;
}

export class ProcessSandbox implements Sandbox {
  private readonly cwd: string;
  private readonly env: Variables;
  /** An item's variables cannot replace these. */
  private readonly fixed: Variables;
  private readonly argv: string[];
  private readonly tracker: ProcessTracker;

  constructor(
    private readonly context: NodeContext,
    private readonly options: SandboxOptions,
  ) {
    const { assignment, mark, scratch, secrets, devices } = options;
    const tmp = context.shortScratchRoot.shorten(scratch.tmp);
    this.cwd = workdirOf(options, tmp);
    const inherited = inheritedVariables(assignment, context.secretSources);
    const hints = runtimeHints(assignment, inherited, context.cgroups !== undefined);
    this.env = { ...inherited, ...hints, ...assignment.env };
    this.argv = this.commandLine();
    const { memoryMiB } = assignment.size;
    this.tracker = context.cgroups
      ? new Cgroup(context.cgroups, mark, memoryMiB)
      : new ProcessTree(mark, memoryMiB);
    this.fixed = {
      ...secrets,
      ...(context.gpus.count > 0 && { CUDA_VISIBLE_DEVICES: devices.join(",") }),
      ...(this.cwd === tmp && { PWD: tmp }),
      TMPDIR: tmp,
      DROVER_OUTPUT: scratch.output,
      [MARK_VARIABLE]: mark,
    };
  }

  private commandLine(): string[] {
    const { command, shell } = this.options.assignment;
    if (typeof command !== "string") return command;
    if (!shell) return [...this.context.defaultShell, command];
    const [program = ""] = shell;
    if (!findProgram(program, this.env.PATH, this.cwd)) {
      throw new LaunchError(`the shell ${program} is not on this node`);
    }
    return [...shell, command];
  }

  async run(variables: Variables): Promise<number> {
    const { context, options, tracker } = this;
    const child = this.spawn(variables);
    const exited = once(child, "exit");
    const { pid } = child;
    // A failed spawn has no pid, and rejects with its reason.
    if (pid === undefined) return exited.then(() => 126);

    if (tracker.adopt) {
      const leader = { pid, born: birthOf(pid) };
      tracker.adopt(leader);
      context.journal.recordLeader(options.assignment.id, leader);
    }
    const releases = [
      context.watchdog.track(String(pid)),
      context.sampler.watch(context.cgroups ? SAMPLE_MS.cgroup : SAMPLE_MS.tree, async (shared) =>
        options.onMeasurement(await tracker.measure(shared)),
      ),
    ];
    try {
      await superviseToEnd(this.controlOf(child, pid, exited), options);
      const [code, signal] = await exited;
      options.onMeasurement(await tracker.measure());
      return exitCodeOf(code, signal);
    } finally {
      for (const release of releases) release();
    }
  }

  private spawn(variables: Variables): ChildProcess {
    const { outputFd } = this.options;
    try {
      return spawn("/bin/sh", ["-c", LAUNCHER, "drover", this.tracker.joinFile ?? "", ...this.argv], {
        cwd: this.cwd,
        env: { ...this.env, ...variables, ...this.fixed },
        stdio: ["ignore", outputFd, outputFd],
        detached: true,
      });
    } catch (error) {
      if (!messageOf(error).includes("E2BIG")) throw error;
      throw new LaunchError("its command or its environment is too large for this node's kernel");
    }
  }

  private controlOf(child: ChildProcess, leader: number, exited: Promise<unknown>): RunningCommand {
    // The leader is counted apart, because it may not have joined its cgroup yet.
    const running = async (): Promise<number[]> => {
      const isAlive = child.exitCode === null && child.signalCode === null;
      return [...new Set([...(isAlive ? [leader] : []), ...(await this.tracker.members().catch(() => []))])];
    };
    return {
      exited,
      isRunning: async () => (await running()).length > 0,
      names: async () => programNames(await running()),
      // Each process gets one SIGTERM, since many take a second as an order to skip their cleanup.
      async sendSigterm(): Promise<void> {
        for (const pid of await running()) sendSignal(pid, "SIGTERM");
      },
      async sendSigkill(): Promise<void> {
        sendSignal(-leader, "SIGKILL");
        await killAll(running);
      },
    };
  }

  close(): void {
    this.tracker.remove?.();
  }
}
