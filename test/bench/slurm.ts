import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { progress } from "./figures.js";

export interface Baseline {
  tasksPerSecond: number;
  oneTaskSeconds: number;
}

const SCRIPT = join(import.meta.dirname, "../../../shared/tools/slurm-baseline");
const PROGRAMS = ["slurmctld", "slurmd", "sbatch", "munged", "ip"];
const INSTALL = "apt-get install --no-install-recommends slurmctld slurmd slurm-client munge iproute2";

const baselines = new Map<string, Baseline | undefined>();

/** Times a one-node Slurm on this machine, once for each size, or prints why it cannot. */
export async function slurmBaseline(tasks: number, slots: number): Promise<Baseline | undefined> {
  const key = `${tasks} ${slots}`;
  if (!baselines.has(key)) {
    const baseline = await measure(tasks, slots).catch(
      (error: Error) => void progress(`Going without the comparison with Slurm: ${error.message}`),
    );
    baselines.set(key, baseline);
  }
  return baselines.get(key);
}

async function measure(tasks: number, slots: number): Promise<Baseline> {
  if (!existsSync(SCRIPT)) throw new Error(`there is no ${SCRIPT}.`);
  const folders = (process.env.PATH ?? "").split(delimiter);
  const missing = PROGRAMS.filter((name) => !folders.some((folder) => existsSync(join(folder, name))));
  if (missing.length > 0) throw new Error(`no ${missing.join(", ")} on the PATH. On Debian: ${INSTALL}`);
  if (process.getuid?.() !== 0) throw new Error("it takes root, to run in a network namespace of its own.");

  progress(`Slurm: ${tasks} tasks on ${slots} slots`);
  const { stdout } = await promisify(execFile)(SCRIPT, [`${tasks}`, `${slots}`]);
  const [, rate, seconds] = /([\d.]+) tasks\/s.*one task in ([\d.]+) s/.exec(stdout) ?? [];
  if (!rate) throw new Error(`it printed no figures: ${stdout}`);
  return { tasksPerSecond: Number(rate), oneTaskSeconds: Number(seconds) };
}
