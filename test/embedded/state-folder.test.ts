import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { describe, expect, it, onTestFinished } from "vitest";
import { type RuntimeOptions, startRuntime } from "../../lib/embedded/runtime.js";
import { clientsOf, eventually, MACHINE, start, task, tokenTask, writeStack } from "./support.js";

async function serve(options: RuntimeOptions, limits = "") {
  const command = [process.execPath, "--import", "tsx", "test/embedded/serve.ts", JSON.stringify(options)];
  const child = spawn("sh", ["-c", `${limits} exec "$@"`, "sh", ...command], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  const kill = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  onTestFinished(kill);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const nextLine = async (): Promise<string> => (await lines.next()).value;
  return { ...clientsOf(JSON.parse(await nextLine())), kill, nextLine };
}

/** Returns every file's content, except for LevelDB's own info log, which it rotates before it tries its lock. */
function snapshot(folder: string) {
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter(
    (name) => statSync(join(folder, name)).isFile() && !name.startsWith("db/LOG"),
  );
  return Object.fromEntries(files.map((name) => [name, readFileSync(join(folder, name), "hex")]));
}

async function usedFolder() {
  const stack = { ...writeStack(), passive: true };
  const { runtime, sfn } = await start(stack);
  for (const name of "ab") await sfn.startExecution({ stateMachineArn: MACHINE, name });
  await runtime.close();
  return stack;
}

const logIn = (folder: string) =>
  join(folder, "db", readdirSync(join(folder, "db")).find((name) => name.endsWith(".log"))!);

describe("the state folder", () => {
  it("is private", async () => {
    const { stateDir } = await usedFolder();
    expect([stateDir, join(stateDir, "secret")].map((path) => statSync(path).mode & 0o777)).toEqual([
      0o700, 0o600,
    ]);
  });

  it("serves one runtime at a time, until that one dies", async () => {
    const stack = { ...writeStack(), passive: true };
    const other = await serve(stack);
    const before = snapshot(stack.stateDir);
    await expect(startRuntime(stack)).rejects.toMatchObject({ name: "StateFolderBusy" });
    expect(snapshot(stack.stateDir)).toEqual(before);
    await other.kill();
    await start(stack);
    await expect(startRuntime(stack)).rejects.toMatchObject({ name: "StateFolderBusy" });
  });

  it.each<[string, (folder: string) => void, RegExp]>([
    [
      "a newer format",
      (folder) => writeFileSync(join(folder, "format.json"), '{"format":2}'),
      /newer Drover/,
    ],
    ["an unreadable format", (folder) => writeFileSync(join(folder, "format.json"), "?"), /damaged/],
    ["no format", (folder) => rmSync(join(folder, "format.json")), /damaged/],
    ["no database", (folder) => rmSync(join(folder, "db"), { recursive: true }), /damaged/],
    ["no CURRENT", (folder) => rmSync(join(folder, "db/CURRENT")), /damaged/],
    ["a garbled CURRENT", (folder) => writeFileSync(join(folder, "db/CURRENT"), "?"), /damaged/],
    [
      "a changed byte in the log",
      (folder) => writeFileSync(logIn(folder), readFileSync(logIn(folder)).fill(0, 40, 41)),
      /checksum/,
    ],
  ])("is refused untouched with %s", async (_, harm, message) => {
    const stack = await usedFolder();
    harm(stack.stateDir);
    const before = snapshot(stack.stateDir);
    await expect(startRuntime(stack)).rejects.toThrow(message);
    expect(snapshot(stack.stateDir)).toEqual(before);
  });

  it("opens after a last write that was cut short", async () => {
    const stack = await usedFolder();
    // A crash leaves no seal.
    rmSync(join(stack.stateDir, "db/SEAL"));
    truncateSync(logIn(stack.stateDir), statSync(logIn(stack.stateDir)).size - 10);
    const { executions = [] } = await (await start(stack)).sfn.listExecutions({ stateMachineArn: MACHINE });
    expect(executions.map(({ name }) => name)).toEqual(["a"]);
  });

  it("loses nothing acknowledged to kill -9", async () => {
    const stack = writeStack({
      handlers: {
        work: `await sleep(20); await note("done", event); return event;`,
        answer: `await sfn().sendTaskSuccess({ taskToken: event.token, output: JSON.stringify(event.input) });`,
      },
      states: { Work: task("work", { Next: "Answer" }), Answer: tokenTask("answer") },
    });
    const started: string[] = [];
    const queued: string[] = [];
    for (const round of [1, 2]) {
      const { sfn, lambda, kill } = await serve(stack);
      const load = Promise.allSettled(
        [..."abc"].map(async (lane) => {
          for (let count = 0; ; count++) {
            const name = `${round}${lane}${count}`;
            await sfn.startExecution({ stateMachineArn: MACHINE, name, input: `"${name}"` });
            started.push(name);
            await lambda.invoke({
              FunctionName: "work",
              InvocationType: "Event",
              Payload: `"event-${name}"`,
            });
            queued.push(`event-${name}`);
          }
        }),
      );
      await eventually(() => expect(started.length).toBeGreaterThan(round * 20));
      await kill();
      await load;
    }
    const { closed, notes } = await start(stack);
    for (const name of started) expect((await closed(name)).output).toBe(`"${name}"`);
    await eventually(async () =>
      expect(Object.keys(await notes("done"))).toEqual(expect.arrayContaining(queued)),
    );
  });

  it("says when the disk is full, and keeps what it had accepted", async () => {
    const stack = { ...writeStack(), passive: true };
    const { sfn, kill, nextLine } = await serve(stack, "ulimit -f 1000;");
    const accepted: string[] = [];
    const fill = async () => {
      for (let count = 10; count < 99; count++) {
        const input = JSON.stringify(randomBytes(20_000).toString("hex"));
        await sfn.startExecution({ stateMachineArn: MACHINE, name: `n${count}`, input });
        accepted.unshift(`n${count}`);
      }
    };
    await expect(fill()).rejects.toThrow(/disk that holds .* is full/);
    expect(await nextLine()).toMatch(/is full/);
    await kill();
    const { executions = [] } = await (await start(stack)).sfn.listExecutions({ stateMachineArn: MACHINE });
    expect(accepted).not.toEqual([]);
    expect(executions.map(({ name }) => name)).toEqual(accepted);
  });
});
