import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import type { DroverClient } from "../../lib/client/client.js";
import type { TaskReport } from "../../lib/model/report.js";
import { Sandbox, until } from "./drover.js";

/** Returns a command that really holds this much memory for a moment. */
export function allocating(mebibytes: number) {
  return [
    process.execPath,
    "-e",
    `const held = Buffer.alloc(${mebibytes} * 2 ** 20, 1); setTimeout(() => held, 400)`,
  ];
}

export const causes = ({ attempts }: TaskReport) => attempts.map(({ cause }) => cause);

export function node(name: string, cpus: number, more = {}) {
  return { name, cluster: "local", cpus, memory: "8 GB", ...more };
}

/** Shares one `drover serve` among all the tests of a file or a suite, because starting one takes a second or two. */
export function served(
  config: unknown,
  { flags = [] as string[], prepare = (_box: Sandbox): unknown => undefined } = {},
) {
  const it = {
    box: undefined as unknown as Sandbox,
    client: undefined as unknown as DroverClient,
    connection: undefined as unknown as Awaited<ReturnType<Sandbox["serve"]>>["connection"],
    submit: async (job: unknown) => (await it.client.submit(job, { folder: it.box.folder })).id,
    async finish(id: string) {
      await it.client.wait(id);
      return it.client.report(id);
    },
    run: async (job: unknown) => it.finish(await it.submit(job)),
    /** Waits for a task to write a number, such as its pid. */
    numberIn: (file: string) =>
      until(() => (existsSync(join(it.box.folder, file)) ? Number(it.box.read(file)) : 0)),
    untilRunning: (job: string, count: number) =>
      until(async () => (await it.client.call("job", { job })).counts.running === count),
  };
  beforeAll(async () => {
    it.box = new Sandbox();
    await prepare(it.box);
    it.box.write("drover.yaml", config);
    const { client, connection } = await it.box.serve(...flags);
    Object.assign(it, { client, connection });
  });
  afterAll(() => it.box.close());
  return it;
}
