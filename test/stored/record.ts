// Records the fixture of this version's format: `npm run fixtures`. See docs/contributing/stored-data.md.
import assert from "node:assert/strict";
import { cpSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { homedir, hostname, userInfo } from "node:os";
import { join } from "node:path";
import { FORMAT } from "../../lib/store/table.js";
import { Sandbox, until } from "../support/drover.js";
import "../support/setup.js";
import { disguise } from "./disguise.js";
import { everythingIn, FIXTURES, type Recording } from "./fixture.js";
import { exportTable } from "./table.js";

const CONFIGURATION = {
  clusters: [{ name: "lab", tags: ["cpu"], backend: { type: "agents" } }],
  localNodes: [{ name: "n1", cluster: "lab", cpus: 4, memory: "8 GB", gpus: 0, disk: "1 GB" }],
  presets: [{ withName: "grow", retry: { outOfMemoryCodes: [52] } }],
  selectors: [{ script: "pick.js" }],
  users: [{ name: "fixture", quota: { cpus: 16 } }],
};
const SELECTOR =
  'function select({ clusters }) { return { cluster: clusters[0].name, rationale: "first" }; }';

const learn = { name: "learn", command: "sleep 2.5", sizing: "learned", resources: { memory: "1 GB" } };
const FINISHED = {
  name: "finished",
  groups: [
    { name: "grow", command: 'echo "given $DROVER_MEMORY_MIB"; [ $DROVER_MEMORY_MIB -gt 512 ] || exit 52' },
    { name: "sum", command: `echo '{"reads":120}' > $DROVER_OUTPUT`, dependsOn: ["grow"] },
    { ...learn, count: 12 },
  ],
};
const after = { name: "after", command: "true", dependsOn: ["first"] };
const FAILED = {
  name: "failed",
  groups: [
    {
      name: "first",
      items: ["good", "bad"],
      command: 'echo "$DROVER_ITEM"; [ $DROVER_ITEM$DROVER_ATTEMPT != bad1 ]',
    },
    after,
  ],
};
/** When the runtime is killed, one task has ended, two run (one as a retry), and one is blocked. */
const UNFINISHED = {
  name: "unfinished",
  groups: [
    { name: "early", command: "true" },
    {
      name: "first",
      dependsOn: ["early"],
      items: ["first try", "retried"],
      retry: { exitCodes: [75] },
      command:
        'case "$DROVER_ITEM $DROVER_ATTEMPT" in "retried 1") exit 75;; "first try 1" | "retried 2") sleep 600;; esac',
    },
    after,
  ],
};

/** Leaves a state folder as a crash does, with data both in LevelDB's tables and in its log. */
async function runJobs(box: Sandbox): Promise<Recording["jobs"]> {
  box.write("pick.js", SELECTOR);
  box.write("drover.yaml", CONFIGURATION);
  const first = await box.serve();
  // The job is submitted through the API, because the command would send this machine's folder along.
  const { id: finished } = await first.client.submit(FINISHED);
  assert.equal((await first.client.wait(finished)).state, "succeeded");
  const { id: failed } = await first.client.submit(FAILED);
  assert.equal((await first.client.wait(failed)).state, "failed");
  await until(async () => (await first.client.call("health", {})).activeJobs === 0);
  await first.stop();

  const { client, stop, child } = await box.serve();
  const { id: unfinished } = await client.submit(UNFINISHED);
  await until(async () => {
    const tasks = await client.tasks({ job: unfinished, group: "first" });
    return tasks.every(({ state, attempts }, at) => state === "running" && attempts[at]?.startedAt);
  });
  // This job needs the whole node, so it is still in the queue when the runtime dies.
  const { id: queued } = await client.submit({
    name: "queued",
    groups: [{ name: "wide", command: "true", resources: { cpus: 4 } }],
  });
  await until(async () => (await client.call("health", {})).longestWaitSeconds > 0);
  const journal = box.read(".drover/nodes/n1/journal");
  await stop("SIGKILL");
  assert.equal(child.signalCode, "SIGKILL");
  // This makes it look as if the agent had died too, and the machine had been restarted since.
  box.write(".drover/nodes/n1/journal", journal.replace(/(?<="machineBoot":")[^"]*/g, "earlier"));
  for (const name of ["drover.yaml", "pick.js"]) rmSync(join(box.folder, name));
  return { finished, failed, unfinished, queued };
}

async function ask(box: Sandbox, { finished, failed, unfinished }: Recording["jobs"]) {
  const answers: Recording["answers"] = [];
  for (const line of [
    `status ${finished}`,
    `status ${failed}`,
    `status ${unfinished}`,
    `logs ${finished} grow`,
    `history ${finished} grow:0`,
    "plan next.json",
    "config show",
  ]) {
    const command = line.split(" ");
    const { json, stderr } = await box.json(...command);
    assert(!json.error, stderr);
    answers.push({ command, ...(command[0] === "history" && { needsExecutions: true }), json });
  }
  return answers;
}

const box = new Sandbox();
try {
  disguise(box, Date.now());
  // Sampling is used because a cgroup's path would end up in the journal.
  box.env.DROVER_MEMORY_CONTROL = "sampling";
  const jobs = await runJobs(box);
  const recordedAt = new Date().toISOString();
  const made = join(box.folder, "fixture");
  const isKept = (path: string) =>
    !/\/(secret|connection\.json|functions\.log|LOG.*|LOCK|lock|run)$/.test(path);
  cpSync(box.stateDir, join(made, "state"), { recursive: true, filter: isKept });

  const nextJob = { name: FINISHED.name, groups: [learn] };
  box.write("next.json", nextJob);
  const recording: Recording = { recordedAt, jobs, nextJob, answers: await ask(box, jobs) };
  const table = (await exportTable(box.stateDir)).map((Item) => `${JSON.stringify({ Item })}\n`).join("");
  writeFileSync(join(made, "recording.json"), `${JSON.stringify(recording, null, 1)}\n`);
  writeFileSync(join(made, "table.jsonl"), table);

  const { username } = userInfo();
  const traces = [
    box.folder,
    process.cwd(),
    `${homedir()}/`,
    `"${hostname()}"`,
    `"${username}"`,
    `user/${username}`,
  ];
  traces.push(box.read(".drover/secret"));
  const folder = `format-${JSON.parse(box.read(".drover/format.json")).format}-${FORMAT}`;
  rmSync(box.stateDir, { recursive: true });
  cpSync(join(made, "state"), box.stateDir, { recursive: true });
  const text = [JSON.stringify(recording), ...(await everythingIn(box.stateDir))].join().replaceAll("\\", "");
  assert.deepEqual(
    traces.filter((trace) => text.includes(trace)),
    [],
    "the fixture tells of this machine",
  );

  const target = join(FIXTURES, folder);
  assert(
    !existsSync(target) || process.argv.includes("--replace"),
    `${folder} is already recorded. Only if no release has had that format, give --replace.`,
  );
  rmSync(target, { recursive: true, force: true });
  cpSync(made, target, { recursive: true });
  console.log(`Recorded ${target}.`);
} finally {
  await box.close();
}
