import { setTimeout as sleep } from "node:timers/promises";
import type { Sandbox } from "../support/drover.js";
import { type Figure, type Findings, progress, rounded } from "./figures.js";
import { checkSucceeded, inSandbox, jobOf, secondsFor, serveSlots } from "./sandboxes.js";
import type { Sizes } from "./sizes.js";
import { slurmBaseline } from "./slurm.js";
import { median } from "./tally.js";

/** Slurm is given this command too. Each task leaves one byte. */
const MARK = "echo >>marks";
const PAUSE_MS = 1000;
const TIMEOUT_MS = 60_000;

/** Measures the rate of no-op tasks, which is to be `ratio` times Slurm's. */
export async function throughput(slots: number, ratio: number, { tasks, repeats }: Sizes): Promise<Findings> {
  const [first, ...later] = await inSandbox(async (box) => {
    await serveSlots(box, slots);
    return series(1 + repeats, async () => {
      const rate = tasks / (await timeRun(box, tasks));
      progress(`Drover: ${rounded(rate)} tasks/s on ${slots} slots`);
      return rate;
    });
  });
  const slurm = (await slurmBaseline(tasks, slots))?.tasksPerSecond;
  const name = `${rounded(tasks)} no-op tasks on ${slots} slots`;
  const againstSlurm = (run: string, rate = Number.NaN): Figure => ({
    name: `${name}, ${run}`,
    value: slurm && rate / slurm,
    unit: "× Slurm",
    target: { atLeast: ratio },
    note: `${rounded(rate)} tasks/s; Slurm ${slurm ? rounded(slurm) : "did not run"}`,
  });
  return {
    figures: [
      againstSlurm("first run on a new runtime", first),
      againstSlurm(`median of ${repeats} later runs`, median(later)),
    ],
  };
}

export async function latency({ tasks }: Sizes): Promise<Findings> {
  const { starts, runs } = await inSandbox(async (box) => {
    const { client } = await serveSlots(box, 8);
    const timeStart = async (): Promise<number> => {
      box.write("marks", "");
      const began = performance.now();
      const { id } = await client.submit(jobOf({ command: MARK }), { folder: box.folder });
      while (!box.read("marks")) {
        if (performance.now() - began > TIMEOUT_MS) throw new Error("The task's command never ran.");
        await sleep(2);
      }
      const milliseconds = performance.now() - began;
      checkSucceeded(await client.wait(id), 1);
      return milliseconds;
    };
    return { starts: await series(5, timeStart), runs: await series(5, () => timeRun(box, 1)) };
  });
  const slurm = (await slurmBaseline(tasks, 8))?.oneTaskSeconds;
  const slurmMs = slurm && slurm * 1000;
  const ours = `${rounded(median(starts))} ms, the first ${rounded(starts[0] ?? Number.NaN)} ms`;
  return {
    figures: [
      {
        name: "One task, from the submit call until its command has run, median of 5",
        value: slurmMs && median(starts) / slurmMs,
        unit: "× Slurm",
        target: { atMost: 1 / 3 },
        note: `${ours}; Slurm ${slurmMs ? `${rounded(slurmMs)} ms` : "did not run"}`,
      },
      { name: "One task, all of `drover run`, median of 5", value: median(runs) * 1000, unit: "ms" },
    ],
  };
}

/** Returns the seconds that the whole process takes, from Node's start to the printed report. */
async function timeRun(box: Sandbox, count: number): Promise<number> {
  box.write("marks", "");
  const file = box.write("job.yaml", jobOf({ command: MARK, count }));
  const seconds = await secondsFor(async () => {
    const { status, stdout, stderr } = await box.drover("run", file);
    if (status !== 0) throw new Error(`drover run exited with ${status}:\n${stdout}${stderr}`);
  });
  const marks = box.read("marks").length;
  if (marks !== count) throw new Error(`${count} tasks left ${marks} marks.`);
  return seconds;
}

async function series(count: number, measure: () => Promise<number>): Promise<number[]> {
  const values: number[] = [];
  while (values.length < count) {
    await sleep(PAUSE_MS);
    values.push(await measure());
  }
  return values;
}
