import { describe, expect, it } from "vitest";
import { resolveConfig } from "../../../lib/config/resolve.js";
import { admitJob } from "../../../lib/policy/admission/admission.js";
import { documentOfFormat1 } from "../../../lib/policy/admission/format-1-document.js";
import { Random } from "../../faults/world/random.js";
import { api } from "./support.js";

const work = (more = {}) => ({ name: "work", command: "true", ...more });
const named = (name: string, more = {}) => ({ name, groups: [work()], ...more });

/** Each job is submitted a minute after the one before. */
async function timedApi() {
  const served = await api();
  let now = Date.parse("2027-01-05T10:00:00Z");
  served.services.now = () => now;
  const submit = async (document: object, options = {}) => {
    now += 60_000;
    return (await served.client.submit(document, options)).id;
  };
  const idOf = async (job: string) => (await served.client.call("job", { job })).id;
  const as = (user: string) => {
    served.caller.userArn = `arn:aws:iam::000000000000:user/${user}`;
  };
  return { ...served, submit, idOf, as };
}

describe("a job", () => {
  it("is found as the caller's last, or as the caller's newest with its name", async () => {
    const { submit, idOf, as } = await timedApi();
    const odd = "runs/2027 #1: 50% + é?";
    const [, newer, other] = [
      await submit(named("align")),
      await submit(named("align")),
      await submit(named(odd)),
    ];
    as("bob");
    await expect(idOf("last")).rejects.toThrow("bob has none");
    await submit(named("align"));
    as("ada");
    expect([await idOf("align"), await idOf(odd), await idOf("last")]).toEqual([newer, other, other]);
  });

  it("is refused with both candidates if a name is also the start of another's id", async () => {
    const { submit, idOf } = await timedApi();
    const first = await submit(named("first"));
    const second = await submit(named(first.slice(0, 6)));
    await expect(idOf(first.slice(0, 6))).rejects.toThrow(new RegExp(`${second}.*${first}`));
    expect(await idOf(first.slice(0, 7))).toBe(first);
  });

  it("is listed by its name and age, however many are newer", async () => {
    const { client, submit } = await timedApi();
    const old = await submit(named("Nightly QC"));
    for (let at = 0; at < 4; at++) await submit(named("other"));
    const ids = async (filter: object) => (await client.call("jobs", filter)).jobs.map(({ id }) => id);
    expect(await ids({ name: "nightly", limit: 1 })).toEqual([old]);
    expect(await ids({ name: "nightly", since: "2027-01-05T10:02:00Z" })).toEqual([]);
    expect(await ids({ since: "2027-01-05T11:04:00+01:00" })).toHaveLength(2);
  });

  it.each(["hold", "release", "update"])(
    "can be changed with %s only by its owner or an admin",
    async (route) => {
      const { client, endpoint, submit, as } = await timedApi();
      const job = await submit(named("mine"));
      const fields = route === "update" ? { priority: -5 } : {};
      as("bob");
      const asUser = await fetch(`${endpoint}/user/jobs/${job}/${route}`, {
        method: "POST",
        body: JSON.stringify(fields),
      });
      expect(asUser.status).toBe(403);
      const changed = { held: route === "hold", priority: fields.priority ?? 50 };
      expect(await client.call(route, { job, ...fields })).toEqual({ id: job, ...changed });
    },
  );

  it("is shown as it was submitted, even if that takes several replies", async () => {
    const { client, submit } = await timedApi();
    const random = new Random(1);
    const items = Array.from({ length: 3000 }, () => `${random.next()} ${'"😀'.repeat(400)}`);
    const document = { name: "big", groups: [work({ items })] };
    const id = await submit(document, { folder: "/data" });
    expect(await client.show("big")).toEqual({ id, folder: "/data", document });
  });

  it.each([
    [
      named("a", { defaults: { licenses: { matlb: 1 } } }),
      {},
      /defaults.licenses.matlb: .*no licence "matlb"; did you mean "matlab"/,
    ],
    [{ groups: [work({ licenses: { matlab: 3 } })] }, {}, "needs 3 can never start: the total is 2"],
    [{ groups: [work({ licenses: { "a b": 1 } })] }, {}, "a licence's name is"],
    [{ groups: [work({ licenses: ["matlab"] })] }, {}, "as in { matlab: 1 }"],
    [named("a"), { after: ["nightly"] }, "there is no job nightly"],
    [named("a", { onEnd: { command: "x", items: ["a"] } }), {}, "onEnd.items: unknown key"],
    [named("a", { onEnd: {} }), {}, "onEnd.command: is required"],
    [{ groups: [work({ name: "onEnd" })], onEnd: { command: "x" } }, {}, "groups[0].name: is taken"],
  ])("%j with %j is refused", async (document, options, words) => {
    const { client } = await api();
    await client.call("applyConfig", { document: { licenses: { matlab: 2 } } });
    await expect(client.submit(document, options)).rejects.toThrow(words);
    expect((await client.call("jobs", {})).jobs).toEqual([]);
  });
});

it("reads a target as a group's name, or else as tasks by index or by item", async () => {
  const { client } = await api();
  const { id: job } = await client.submit({
    groups: [
      work({ name: "frames", range: "198-203" }),
      work({ name: "frames:4-5" }),
      work({ name: "chr:1", count: 2 }),
      work({ name: "k=v", items: ["a=1", "b,c", "d:7", "e"], chunk: 2 }),
      work({ name: "grid", matrix: { A: ["x", "y"], B: ["1", "2"] } }),
    ],
  });
  const chosen = async (group: string, index?: number) =>
    (await client.tasks({ job, group, index })).map((task) => `${task.group}:${task.index}`).join(" ");
  expect(await chosen("frames:1-3")).toBe("frames:1 frames:2 frames:3");
  expect(await chosen("frames=198,201-202")).toBe("frames:0 frames:3 frames:4");
  expect(await chosen("frames:4-5")).toBe("frames:4-5:0");
  expect([await chosen("chr", 1), await chosen("chr:1", 1)]).toEqual(["chr:1:0 chr:1:1", "chr:1:1"]);
  expect([await chosen("k=v=b,c"), await chosen("k=v=d", 7)]).toEqual(["k=v:0", "k=v:1"]);
  expect(await chosen("grid=y")).toBe("grid:2 grid:3");
  await expect(chosen("frames=7")).rejects.toThrow('has no item "7"');
  await expect(chosen("frames:2-6")).rejects.toThrow("has no task 6");
  await expect(chosen("frames:3-2")).rejects.toThrow("runs backwards");
  expect(await client.call("skip", { job, group: "frames=200-220" })).toMatchObject({ tasks: 4 });
});

const admit = (document: unknown) =>
  admitJob(JSON.parse(JSON.stringify(document)), {
    config: resolveConfig({}, "agents"),
    nodes: [],
    caller: { user: "ada", admin: false },
  }).spec;

it("gives onEnd the job's defaults, but not their items or dependencies", () => {
  const defaults = { env: { A: "1" }, count: 5, dependsOn: ["work"], resources: { memory: "1 GB" } };
  const { onEnd } = admit({ defaults, groups: [work()], onEnd: { command: "mail" } });
  expect(onEnd).toMatchObject({ tasks: 1, dependsOn: [], env: { A: "1" }, resources: { memoryMiB: 1024 } });
});

it("writes a job of format 1 as a document that gives the same spec", () => {
  const spec = admit({
    maxFailures: "50%",
    defaults: {
      resources: { cpus: 2, time: "1.5h", disk: "1 GB" },
      env: { K: "v" },
      placement: { startWithin: "5m" },
    },
    groups: [
      work({ items: ["a", { value: "b", size: 2 }], retry: { time: { strategy: "add", operand: "1h" } } }),
      work({
        name: "next",
        count: 9,
        chunk: 3,
        dependsOn: [{ group: "work", mode: "match", keys: ["K"], when: "ended" }],
        stragglerHandling: { type: "quantile-deviation", parameters: { quantile: 0.5, multiplier: 2 } },
      }),
    ],
  });
  expect(admit(documentOfFormat1(spec))).toEqual(spec);
});

it("adds up usage over pages, when the rows would not fit in one reply", async () => {
  const { client, services, calls } = await api();
  const usage = { endedAt: services.now(), clusters: [["local", [1, 2, 3_600_000, 0, 0]]] };
  for (let at = 0; at < 5000; at++)
    await services.store.usageRecords.copyFrom({
      id: `j${at}`,
      name: "😀".repeat(255),
      user: "ada",
      class: "c",
      usage,
    });
  expect(await client.usage({ by: "job" })).toHaveLength(5000);
  expect(calls).toHaveLength(2);
  expect(await client.usage({ by: "cluster" })).toEqual([
    { cluster: "local", tasks: 5000, attempts: 10_000, cpuHours: 5000, memoryGiBHours: 0, gpuHours: 0 },
  ]);
});
