import type { ChildProcess } from "node:child_process";
import { readFileSync } from "node:fs";
import type { JobReport } from "../../lib/model/report.js";
import { Deployment } from "./deployment.js";
import { type Figure, type Findings, progress, rounded } from "./figures.js";
import { checkSucceeded, inSandbox, jobOf, secondsFor, serveSlots } from "./sandboxes.js";
import type { Sizes } from "./sizes.js";
import { type Tally, times, totalOf, under } from "./tally.js";

const PROGRESS_MS = 15_000;
const BYSTANDER_TASKS = 30;

export async function scale({ scale: few }: Sizes): Promise<Findings> {
  const many = few * 10;
  const result = await Deployment.use({}, (deployment) =>
    deployment.withAgent("100ms", async () => {
      const eachOf = async (count: number): Promise<Tally> => {
        progress(`A job of ${count} tasks`);
        return times(await deployment.runJob({ command: "true", count }, count), 1 / count);
      };
      // A cold runtime would slow the smaller job, and so flatter the ratio.
      await eachOf(few);
      return { small: await eachOf(few), large: await eachOf(many) };
    }),
  );
  const compare = (what: string, measure: (used: Tally) => number): Figure => ({
    name: `${rounded(many)} tasks against ${rounded(few)}: ${what} for each task`,
    value: measure(result.large) / measure(result.small),
    unit: "×",
    target: { atMost: 1.2 },
    note: `${rounded(measure(result.large))} against ${rounded(measure(result.small))}`,
  });
  return {
    figures: [
      compare("milliseconds", ({ seconds = 0 }) => seconds * 1000),
      compare("table operations", (used) => totalOf(under(used, "operations"))),
    ],
  };
}

export function large({ large: count }: Sizes): Promise<Findings> {
  return inSandbox(async (box) => {
    const { client, child } = await serveSlots(box, 64);
    const peakMiB = peakMemoryOf(child);
    let toldAt = 0;
    const onProgress = ({ counts }: JobReport): void => {
      if (performance.now() - toldAt < PROGRESS_MS) return;
      toldAt = performance.now();
      progress(`  ${counts.succeeded ?? 0} of ${count} tasks; peak ${rounded(peakMiB())} MiB`);
    };

    let id = "";
    const accepting = await secondsFor(async () => {
      id = await box.submit(jobOf({ command: "true", count }));
    });
    progress(`A job of ${count} tasks was accepted in ${rounded(accepting)} s`);
    const running = await secondsFor(async () =>
      checkSucceeded(await client.wait(id, { onProgress }), count),
    );
    const name = `A job of ${rounded(count)} tasks`;
    return {
      figures: [
        { name: `${name}: all of \`drover submit\``, value: accepting, unit: "s", target: { atMost: 5 } },
        {
          name: `${name}: the runtime's peak memory`,
          value: peakMiB(),
          unit: "MiB",
          target: { atMost: 1024 },
          note: `finished in ${rounded(running)} s on 64 slots`,
        },
      ],
    };
  });
}

/** Measures the runtime's memory while large jobs wait for a cluster with no node, and a small job runs. */
export function waiting({ waiting: jobs, large: count }: Sizes): Promise<Findings> {
  return inSandbox(async (box) => {
    box.write("drover.yaml", {
      clusters: ["lab", "empty"].map((name) => ({ name, backend: { type: "agents" } })),
      localNodes: [{ name: "n1", cluster: "lab", cpus: 8, memory: "8 GB" }],
    });
    const { client, child } = await box.serve();
    const peakMiB = peakMemoryOf(child);
    const submit = (name: string, group: object) =>
      client.submit(jobOf({ command: "true", placement: { criteria: [{ name }] }, ...group }), {
        folder: box.folder,
      });

    for (let job = 1; job <= jobs; job++) {
      const items = Array.from({ length: count }, (_, index) => `run-${job}/sample-${index}.fastq.gz`);
      await submit("empty", { items });
      progress(`  ${job} of ${jobs} jobs wait; peak ${rounded(peakMiB())} MiB`);
    }
    const seconds = await secondsFor(async () => {
      const { id } = await submit("lab", { count: BYSTANDER_TASKS });
      checkSucceeded(await client.wait(id), BYSTANDER_TASKS);
    });
    return {
      figures: [
        {
          name: `${jobs} waiting jobs of ${rounded(count)} items: the runtime's peak memory`,
          value: peakMiB(),
          unit: "MiB",
          target: { atMost: 600 },
          note: `another job's ${BYSTANDER_TASKS} tasks took ${rounded(seconds)} s`,
        },
      ],
    };
  });
}

/** Returns a function that reads the most memory that the process has held so far, in MiB. */
function peakMemoryOf({ pid }: ChildProcess): () => number {
  if (process.platform !== "linux") throw new Error("Peak memory is read from /proc, so this needs Linux.");
  return () => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}
