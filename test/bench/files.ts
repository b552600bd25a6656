import { readdirSync, readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { ListExecutionsCommand, SFNClient } from "@aws-sdk/client-sfn";
import pMap from "p-map";
import { numberAfter } from "../../lib/agent/system.js";
import { resolveConfig } from "../../lib/config/resolve.js";
import { userName } from "../../lib/embedded/callers.js";
import { loadStack, settingOf } from "../../lib/embedded/template/stack.js";
import { FILE_STORE_FOLDER } from "../../lib/model/environment.js";
import { groupAt, itemsOf } from "../../lib/model/job.js";
import { MIB } from "../../lib/model/units.js";
import { admitJob } from "../../lib/policy/admission/admission.js";
import { sourcePatterns } from "../../lib/policy/files/checks.js";
import { selectInputs } from "../../lib/policy/files/inputs.js";
import { taskPaths } from "../../lib/policy/files/task-paths.js";
import { definitionOf, keyText, partsOf, taskIdentity } from "../../lib/policy/reuse/definition.js";
import { sha256Of } from "../../lib/staging/digests.js";
import { FolderStore } from "../../lib/staging/folder-store.js";
import { DynamoTable } from "../../lib/store/dynamo-table.js";
import { openStore } from "../../lib/store/store.js";
import type { Sandbox } from "../support/drover.js";
import type { Findings } from "./figures.js";
import { rounded } from "./figures.js";
import { checkSucceeded, inSandbox, jobOf, serveSlots } from "./sandboxes.js";
import type { Sizes } from "./sizes.js";

async function timeRun(box: Sandbox, file: string, tasks: number, cached: number): Promise<number> {
  const began = performance.now();
  const { json } = await box.json("run", file, "--tasks", "none");
  const seconds = (performance.now() - began) / 1000;
  checkSucceeded(json, tasks);
  if (json.cached !== cached) throw new Error(`${json.cached} tasks were reused, and not ${cached}.`);
  return seconds;
}

/** Each task has an input and an output of its own. The cache is filled directly, as a first run would fill it. */
export function cachedJob({ cached: tasks }: Sizes): Promise<Findings> {
  return inSandbox(async (box) => {
    const { connection } = await serveSlots(box, 8);
    const command = 'cp "in/$DROVER_ITEM" out/';
    const document = jobOf({
      command,
      range: `1-${tasks}`,
      inputs: ["in/$DROVER_ITEM"],
      outputs: ["out/$DROVER_ITEM"],
    });
    for (let item = 1; item <= tasks; item++) box.write(`in/${item}`, `${item}\n`);
    const dynamo = new DynamoDBClient({
      endpoint: connection.url,
      region: connection.region,
      credentials: connection,
    });
    await fillCache(box, dynamo, document);
    dynamo.destroy();

    const file = box.write("job.yaml", document);
    const [missing, present] = [
      await timeRun(box, file, tasks, tasks),
      await timeRun(box, file, tasks, tasks),
    ];
    if (box.read(`out/${tasks}`) !== `${tasks}\n`) throw new Error("The outputs were not published.");
    const sfn = new SFNClient({
      endpoint: connection.url,
      region: connection.region,
      credentials: connection,
    });
    const { executions = [] } = await sfn.send(
      new ListExecutionsCommand({ stateMachineArn: connection.taskMachineArn }),
    );
    sfn.destroy();
    const name = `A job of ${rounded(tasks)} reused tasks`;
    return {
      figures: [
        { name: `${name}, with its outputs in place`, value: present, unit: "s", target: { atMost: 10 } },
        { name: `${name}, which publishes them all`, value: missing, unit: "s" },
        {
          name: "Task executions that they started",
          value: executions.length,
          unit: "",
          target: { atMost: 0 },
        },
      ],
    };
  });
}

async function fillCache(box: Sandbox, dynamo: DynamoDBClient, document: object): Promise<void> {
  const { cache } = openStore(new DynamoTable(dynamo, settingOf(loadStack(), "TABLE_NAME")), 90, Date.now);
  const user = userName();
  const files = new FolderStore({ folder: join(box.stateDir, FILE_STORE_FOLDER), user });
  const { spec } = admitJob(document, {
    config: resolveConfig({}, "agents"),
    nodes: [],
    caller: { user, admin: true },
  });
  const group = groupAt(spec, 0);
  const sources = (await files.readManifest(await files.resolve(box.folder, sourcePatterns(spec))))!;
  const fill = async (index: number): Promise<void> => {
    const items = itemsOf(group, index);
    const paths = taskPaths(group, items, index);
    const inputs = selectInputs(paths.inputs, sources, []);
    const { source, ...input } = inputs[0]!;
    const output = { ...input, path: paths.outputs[0]!.path };
    await files.add(join(box.folder, source!), output, { mayMove: false, time: new Date() });
    const key = sha256Of(
      keyText(user, taskIdentity(group, items, index), partsOf(definitionOf(group), paths.outputs), inputs),
    );
    await cache.putResult(key, {
      madeBy: { job: "0", group: 0, index },
      files: await files.writeManifest([output]),
    });
  };
  await pMap(Array(group.tasks).keys(), fill, { concurrency: 64 });
}

/** The kernel adds what a process read and wrote to its parent's counts, once the parent has waited for it. */
function mebibytesMoved(): number {
  const text = readFileSync("/proc/self/io", "utf8");
  return ((numberAfter("rchar", text) ?? 0) + (numberAfter("wchar", text) ?? 0)) / MIB;
}

/** The files are sparse, so that the benchmark needs little disk. They are read like any others. */
export async function largeFile({ gigabytes }: Sizes): Promise<Findings> {
  const measure = (bytes: number) =>
    inSandbox(async (box) => {
      const report = `process.on("exit", () => require("fs").appendFileSync("${box.folder}/peaks", process.resourceUsage().maxRSS + " "))`;
      box.env.NODE_OPTIONS = `--require ${box.write("peak.cjs", report)}`;
      truncateSync(box.write("big", ""), bytes);
      const command = `head -c 1 big >out; truncate -s ${bytes + 1} out`;
      await timeRun(box, box.write("job.yaml", jobOf({ command, inputs: ["big"], outputs: ["out"] })), 1, 0);
      const peakMiB = Math.max(...box.read("peaks").split(" ").map(Number)) / 1024;
      const before = mebibytesMoved();
      const file = box.write(
        "job.yaml",
        jobOf({ command: "tail -c 1 big >last", inputs: ["big"], outputs: ["last"] }),
      );
      await timeRun(box, file, 1, 0);
      return { peakMiB, movedMiB: mebibytesMoved() - before };
    });
  const [small, large] = [
    await measure((gigabytes * 1024 * MIB) / 64),
    await measure(gigabytes * 1024 * MIB),
  ];
  const against = `against ${rounded(gigabytes * 16)} MiB`;
  return {
    figures: [
      {
        name: `Read and written by a run that stages an unchanged input of ${gigabytes} GB`,
        value: large.movedMiB,
        unit: "MiB",
        note: `${rounded(small.movedMiB)} MiB for an input of ${rounded(gigabytes * 16)} MiB`,
      },
      {
        name: `Peak memory with an input and an output of ${gigabytes} GB, ${against}`,
        value: large.peakMiB / small.peakMiB,
        unit: "×",
        target: { atMost: 1.2 },
        note: `${rounded(large.peakMiB)} MiB, against ${rounded(small.peakMiB)} MiB`,
      },
    ],
  };
}

export async function manyFiles({ files }: Sizes): Promise<Findings> {
  const measure = (count: number) =>
    inSandbox(async (box) => {
      await serveSlots(box, 8);
      await timeRun(box, box.write("job.yaml", jobOf({ command: "touch warm", outputs: ["warm"] })), 1, 0);
      for (let at = 0; at < count; at++) box.write(`in/${at}`, `${at}\n`);
      const file = box.write(
        "job.yaml",
        jobOf({ command: "cp -R in/. out", inputs: ["in/"], outputs: ["out/"] }),
      );
      const seconds = await timeRun(box, file, 1, 0);
      if (readdirSync(join(box.folder, "out")).length !== count) throw new Error("Some outputs are missing.");
      return seconds;
    });
  const [few, many] = [await measure(Math.ceil(files / 10)), await measure(files)];
  const name = `A task that reads and writes ${rounded(files)} files, against a tenth as many`;
  const note = `${rounded(many)} s, against ${rounded(few)} s`;
  return { figures: [{ name, value: many / few, unit: "×", target: { atMost: 12 }, note }] };
}
