/** @module-tag long */
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { SFN } from "@aws-sdk/client-sfn";
import { describe, expect, it } from "vitest";
import { send } from "../../lib/client/http.js";
import type { Connection } from "../../lib/embedded/connection.js";
import { MAX_DOCUMENT_BYTES, MAX_GROUPS } from "../../lib/model/input-limits.js";
import { sandbox, until } from "../support/drover.js";
import { served } from "../support/served.js";
import { costSoFar, expectCheap, IS_TIMED } from "./cost.js";

type Server = { connection: Connection };

const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth);
const list = (count: number, entry: string) => `[${Array(count).fill(entry)}]`;
const job = (keys: string) => `{"groups":[{"name":"a","command":"true",${keys}}]}`;
const submission = (document: string) => ["POST", "/user/jobs", `{"document":${document}}`];
const compressed = ([method, path, body]: string[]) => [
  method,
  path,
  JSON.stringify({ gzip: gzipSync(body).toString("base64") }),
];
const sync = (keys: string) => [
  "POST",
  "/agent/nodes/n/sync",
  `{"boot":"b","ended":[],"logs":[],"running":[],"reported":[],${keys}}`,
];

const REQUESTS: [what: string, limit: string, request: () => string[]][] = [
  ["a job nested two million deep", "32 levels", () => submission(nested(2_000_000))],
  ["a job nested a little too deep", "32 levels", () => submission(job(`"env":${nested(40)}`))],
  [
    "a configuration nested deep",
    "32 levels",
    () => ["PUT", "/admin/config", `{"document":${nested(100_000)}}`],
  ],
  ["a count of 10^300", "1,000,000", () => submission(job('"count":1e300'))],
  ["a million items", "100,000 tasks", () => submission(job(`"items":${list(999_000, "1")}`))],
  ["two million empty groups", "500,000 lists", () => submission(`{"groups":${list(1_900_000, "{}")}}`)],
  ["a job of 5.5 MB", "5 MB", () => submission(job(`"workdir":"${"a".repeat(5_500_000)}"`))],
  ["an agent's report on 400,000 attempts", "10,000", () => sync(`"ended":${list(400_000, "{}")}`)],
  ["an agent's 400,000 log chunks", "10,000", () => sync(`"logs":${list(400_000, "1")}`)],
  [
    "an agent's 400,000 tags",
    "100 entries",
    () => ["PUT", "/agent/nodes/n", `{"tags":${list(400_000, "1")}}`],
  ],
  ["100 MB, compressed", "32 MB", () => compressed(submission(`"${"a".repeat(100_000_000)}"`))],
  [
    "six million items, compressed",
    "3,200,000 values",
    () => compressed(submission(job(`"items":${list(6e6, '"ab"')}`))),
  ],
  ["a body of 15 MB", "6291456", () => submission(`"${"a".repeat(15_000_000)}"`)],
  ["a body of 100 MB", "bytes", () => submission(`"${"a".repeat(100_000_000)}"`)],
];

describe.skipIf(process.platform !== "linux")(
  "past a limit, the runtime refuses by name, and cheaply:",
  () => {
    const shared = served({ localNodes: [] });

    /** Only a fresh runtime shows what one request costs, and `npm test` has no time to start so many. */
    async function expectCheapRefusal(
      what: string,
      limit: string,
      refusal: (server: Server) => Promise<string>,
    ) {
      const fresh = IS_TIMED && (await sandbox({ localNodes: [] }).serve());
      const before = fresh ? costSoFar(fresh.child.pid).cpuSeconds : 0;
      expect(await refusal(fresh || shared)).toContain(limit);
      expect((await (fresh || shared).client.call("health", {})).activeJobs).toBe(0);
      if (!fresh) return;
      const { cpuSeconds, peakMiB } = costSoFar(fresh.child.pid);
      expectCheap({ cpuSeconds: cpuSeconds - before, peakMiB }, what);
    }

    it.each(REQUESTS)("%s", (what, limit, request) =>
      expectCheapRefusal(what, limit, async ({ connection }) => {
        const [method, path, body] = request();
        const { apiUrl, region, accessKeyId, secretAccessKey } = connection;
        const reply = await send(
          new URL(apiUrl),
          { method, path, body },
          { region, credentials: { accessKeyId, secretAccessKey } },
        );
        expect([400, 413]).toContain(reply.status);
        return JSON.stringify(reply.body);
      }),
    );

    it.each([
      ["StartExecution nested deep", "32 levels", job(`"env":${nested(500)}`)],
      ["StartExecution nested past what a stack holds", "nested", job(`"env":${nested(100_000)}`)],
      ["StartExecution with a vast count", "100,000 tasks", job('"count":1000000')],
      ["StartExecution with 300 KB", "262144", job(`"workdir":"${"a".repeat(300_000)}"`)],
    ])("%s", (what, limit, input) =>
      expectCheapRefusal(what, limit, async ({ connection }) => {
        const { url: endpoint, region, accessKeyId, secretAccessKey, jobMachineArn } = connection;
        const sfn = new SFN({ endpoint, region, credentials: { accessKeyId, secretAccessKey } });
        return sfn.startExecution({ stateMachineArn: jobMachineArn, input }).then(
          ({ executionArn }) => until(async () => (await sfn.describeExecution({ executionArn })).cause),
          (error) => error.message,
        );
      }),
    );
  },
);

it("accepts a job of 5 MB and 100,000 tasks, and one of 5,000 groups, and reports on them", async () => {
  const box = sandbox({ localNodes: [] });
  const items = Array.from({ length: 100_000 }, (_, at) => ({ value: String(at).padEnd(39, "x") }));
  const large = JSON.stringify({ groups: [{ name: "a", command: "true", items }] });
  expect(large.length / MAX_DOCUMENT_BYTES).toBeCloseTo(0.995, 2);
  const groups = Array.from({ length: MAX_GROUPS }, (_, at) => ({
    name: `g${at}`,
    command: "true",
    dependsOn: at ? [`g${at - 1}`] : [],
  }));

  const first = await box.json("status", await box.submit(large), "--tasks", "none");
  expect(first.json.counts).toEqual({ waiting: 100_000 });
  const second = await box.json("status", await box.submit({ groups }));
  expect(second.json.counts).toEqual({ waiting: 1, blocked: MAX_GROUPS - 1 });
  expect(second.json.tasks).toHaveLength(MAX_GROUPS);
});

it("runs a sample sheet of 100,000 rows, which is too large for a plain request", async () => {
  const box = sandbox({ localNodes: [{ name: "n", cpus: 1, memory: "1 GB" }] });
  const rows = Array.from({ length: 100_000 }, (_, at) => {
    const sample = `S${createHash("md5").update(String(at)).digest("hex").slice(0, 12)}`;
    return `${sample},/data/run7/${sample}_R1.fastq.gz,/data/run7/${sample}_R2.fastq.gz\n`;
  });
  box.write("sheet.csv", `sample,fastq_1,fastq_2\n${rows.join("")}`);
  const id = await box.submit({
    groups: [
      { name: "a", itemsFrom: "sheet.csv", command: 'echo "$sample,$fastq_1,$fastq_2" >> seen; sleep 100' },
    ],
  });
  expect((await box.json("status", id, "--tasks", "none")).json.counts).toEqual({ waiting: 100_000 });
  await box.serve();
  expect(rows).toContain(await until(() => existsSync(join(box.folder, "seen")) && box.read("seen")));
});

it("says what to do about items that do not fit in a request even compressed", async () => {
  const box = sandbox({ localNodes: [] });
  const lines = Array.from({ length: 90_000 }, (_, at) =>
    createHash("sha512").update(String(at)).digest("hex"),
  );
  box.write("items.txt", lines.join("\n"));
  box.write("job.yaml", { groups: [{ name: "a", itemsFrom: "items.txt", command: "true" }] });
  const { status, stderr } = await box.drover("submit", "job.yaml");
  expect([status, stderr]).toEqual([2, expect.stringContaining("over the limit of 6 MB: split the job")]);
});
