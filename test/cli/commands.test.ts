import { existsSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Command } from "commander";
import { describe, expect, it, onTestFinished } from "vitest";
import { createProgram } from "../../lib/cli/program.js";
import { isAlive, type Sandbox, sandbox, until } from "../support/drover.js";
import { aJobReport } from "../support/reports.js";

const node = (cpus: number) => ({ localNodes: [{ name: "n1", cpus, memory: "4 GB" }] });
/** Writes its pid, then runs until the file `go` exists. */
const held = {
  groups: [
    { name: "hold", command: "echo started; echo $$ > pid; until [ -e go ]; do sleep 0.1; done; echo ended" },
  ],
};

async function pidOfHeld(box: Sandbox) {
  return until(() => existsSync(join(box.folder, "pid")) && Number(box.read("pid")));
}

it("gives every command help with an example", () => {
  const check = (command: Command) => {
    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help, command.name()).toMatch(/Examples?:\n {2}.*drover /);
    command.commands.forEach(check);
  };
  check(createProgram());
});

describe("a first job", () => {
  it("runs from what init writes, and can be looked at afterwards", async () => {
    const box = sandbox();
    await box.drover("init");
    expect((await box.json("plan", "job.yaml")).json.groups).toMatchObject([
      { tasks: 3, cluster: "local" },
      { tasks: 1 },
    ]);
    expect((await box.json("jobs")).json).toEqual({ jobs: [] });
    expect(existsSync(box.stateDir)).toBe(false);

    const { status, json } = await box.json("run", "job.yaml");
    expect([status, json.counts, json.tasks[3].output]).toEqual([0, { succeeded: 4 }, { greeted: 3 }]);
    expect((await box.drover("logs", json.id.slice(0, 6), "greet:1")).stdout).toBe(
      "Hello, Grace, from task 1 on local\n",
    );
    expect((await box.json("history", json.id)).json.executions).toMatchObject([{ status: "SUCCEEDED" }]);
    expect((await box.drover("init")).status).toBe(2);
  });

  it("fails with its output and the next command, and succeeds after a fix and a retry", async () => {
    const box = sandbox();
    box.write("job.yaml", { groups: [{ name: "read", command: "cat input" }] });
    const { status, stdout } = await box.drover("run", "job.yaml");
    expect(status).toBe(1);
    expect(stdout).toMatch(/\| cat: input: No such file/);
    const [, id] = /drover retry (\S+)/.exec(stdout)!;
    expect((await box.drover("status", id!)).status).toBe(1);
    const [execution] = (await box.json("history", id!)).json.executions;
    expect(execution.states.at(-1)).toMatchObject({
      error: "Drover.JobFailed",
      exitedAt: expect.any(String),
    });

    box.write("input", "fixed");
    expect((await box.drover("retry", id!, "--memory", "1GB")).stderr).toContain("the job is paused");
    const { json } = await box.json("wait", id!);
    expect(json.tasks[0].attempts).toMatchObject([{ cause: "exit" }, { cause: "success", memoryMiB: 1024 }]);
    expect((await box.drover("logs", id!, "read", "--attempt", "1")).stdout).toContain("No such file");
  });
});

describe("bad input", () => {
  it("gives exit 2 and every problem's place, before anything runs", async () => {
    const box = sandbox();
    box.write(
      "job.yaml",
      "groups:\n  - name: a\n    command: touch ran\n    resources: { memory: 512 }\n    dependOn: [a]\n",
    );
    const { status, json, stderr } = await box.json("run", "job.yaml");
    expect([status, json.error]).toEqual([2, "InputError"]);
    expect(json.problems).toMatchObject([
      { file: "job.yaml", line: 4 },
      { file: "job.yaml", line: 5 },
    ]);
    expect(stderr).toMatch(/job\.yaml:5:\d+: .*dependsOn/);
    expect(existsSync(join(box.folder, "ran"))).toBe(false);
  });

  it.each([
    [["stauts"], 2, "Did you mean status?"],
    [["retry", "j1", "--memory", "4"], 2, "give a unit"],
    [["status", "nothing"], 2, "nothing"],
    [["classes", "--config", "absent.yaml"], 2, "absent.yaml"],
    [["env"], 3, "drover serve"],
  ])("%j exits %d, with one JSON document", async (args, expected, words) => {
    const { status, json, stderr } = await sandbox().json(...args);
    expect([status, typeof json.message]).toEqual([expected, "string"]);
    expect(stderr).toContain(words);
  });
});

describe("stopping", { tags: "long" }, () => {
  it("cancels the job on Ctrl-C, and leaves no process", async () => {
    const box = sandbox();
    const run = box.start("run", box.write("job.yaml", held), "--json");
    const pid = await pidOfHeld(box);
    const { status, stdout } = await run.stop("SIGINT");
    expect([status, JSON.parse(stdout).state, isAlive(pid)]).toEqual([1, "cancelled", false]);
  });

  it("says that a submitted job waits for a runtime", async () => {
    const box = sandbox();
    const { stdout } = await box.drover(
      "why",
      await box.submit({ groups: [{ name: "a", command: "true" }] }),
    );
    expect(stdout).toContain("No runtime is up to start it.");
  });

  it("shows a job as cancelled at once if none of its tasks had opened", async () => {
    const box = sandbox();
    const id = await box.submit(held);
    await box.drover("cancel", id);
    expect(await box.json("status", id)).toMatchObject({ status: 1, json: { state: "cancelled" } });
  });

  it("only stops waiting on Ctrl-C in wait", async () => {
    const box = sandbox();
    const wait = box.start("wait", await box.submit(held), "--json");
    const pid = await pidOfHeld(box);
    const { status, stdout, stderr } = await wait.stop("SIGINT");
    expect([status, JSON.parse(stdout).state, isAlive(pid)]).toEqual([130, "running", false]);
    expect(stderr).toContain("has not ended");
  });

  it("lets run carry on when the serve that it used is killed", async () => {
    const box = sandbox();
    const server = await box.serve();
    const run = box.start("run", box.write("job.yaml", held), "--json");
    const pid = await pidOfHeld(box);
    await server.stop("SIGKILL");
    await until(() => !isAlive(pid));
    box.write("go", "");
    const { status, stdout } = await run.finished;
    expect([status, JSON.parse(stdout).tasks[0].attempts]).toMatchObject([
      0,
      [{ cause: "node-lost" }, { cause: "success" }],
    ]);
  });
});

describe("serve", { tags: "long" }, () => {
  it("answers env, refuses a second serve, follows logs and stops cleanly", async () => {
    const box = sandbox();
    const server = await box.serve();
    expect((await box.drover("env")).stdout.match(/^export \w+=\S+$/gm)).toHaveLength(6);
    expect(await box.drover("serve")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("already serving"),
    });

    const id = await box.submit(held, "--key", "once");
    const logs = box.start("logs", id, "--follow");
    await until(() => logs.output.stdout === "started\n");
    box.write("go", "");
    expect(await logs.finished).toMatchObject({ status: 0, stdout: "started\nended\n" });

    const unread = box.start("status", id, "--json");
    unread.child.stdout!.destroy();
    expect(await unread.finished).toMatchObject({ status: 0, stderr: "" });
    expect((await server.stop()).status).toBe(0);
  });

  it("follows its file, keeps the last good one, and lets a node finish its attempts before it shrinks", async () => {
    const box = sandbox(node(2));
    const { client, output } = await box.serve();
    const n1 = async () => (await client.call("capacity", {})).nodes[0]!;
    const id = await box.submit(held);
    await pidOfHeld(box);

    box.write("drover.yaml", "localNodes: [{ name: n1, cpus: many }]");
    await until(() => output.stderr.includes("last good configuration"));
    expect(output.stderr).toContain("drover.yaml:1:");
    box.write("drover.yaml", node(1));
    await until(async () => (await n1()).state === "draining");
    box.write("go", "");
    expect((await box.json("wait", id)).json.tasks[0].attempts).toMatchObject([{ cause: "success" }]);
    await until(async () => (await n1()).capacity.cpus === 1 && (await n1()).state === "up");

    await box.drover("config", "apply", box.write("other.yaml", node(3)));
    expect((await n1()).capacity.cpus).toBe(3);
    await box.drover("config", "apply", box.write("other.yaml", { localNodes: [{ name: "n2" }] }));
    expect((await client.call("capacity", {})).nodes).toMatchObject([{ name: "n2", state: "up" }]);
  });

  it("drains, explains the wait, restores and reserves", async () => {
    const box = sandbox(node(2));
    const { client } = await box.serve();
    await box.drover("nodes", "drain", "n1");
    const id = await box.submit({ groups: [{ name: "quick", command: "true" }] });
    await until(async () =>
      (await client.call("why", { job: id })).waiting.some(({ code }) => code !== "starting"),
    );
    expect((await box.drover("why", id)).stdout).toMatch(/quick:0[\s\S]*drain/);
    await box.drover("nodes", "restore", "n1");
    expect((await client.wait(id)).state).toBe("succeeded");

    expect((await box.json("reserve")).json).toMatchObject({ name: "n1", reservation: { class: "reserve" } });
    await box.drover("reserve", "release", "n1");
    expect((await box.json("reserve", "list")).json).toEqual({ nodes: [] });
  });
});

describe("a deployment", { tags: "long" }, () => {
  /** Stands in for both CloudFormation and the API. */
  async function deployment(box: Sandbox) {
    const server = createServer((request, response) => {
      const output = `<member><OutputKey>DroverEndpoint</OutputKey><OutputValue>${url}/v1/</OutputValue></member>`;
      const stacks = `<Stacks><member><Outputs>${output}</Outputs></member></Stacks>`;
      response.end(
        request.url === "/v1/user/jobs/j1"
          ? JSON.stringify(aJobReport())
          : `<DescribeStacksResponse><DescribeStacksResult>${stacks}</DescribeStacksResult></DescribeStacksResponse>`,
      );
    });
    await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => void server.close());
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    box.env.AWS_ENDPOINT_URL = url;
    return url;
  }

  it("is found from its stack, and status links to the console", async () => {
    const box = sandbox();
    await deployment(box);
    const { stdout } = await box.drover("--stack", "Drover", "status", "j1", "--tasks", "none");
    expect(stdout).toContain("drover logs j1 --stack Drover");
    expect(stdout).toContain("https://console.aws.amazon.com/states/home?region=eu-west-1#");
  });

  it.each(["--stack", "--endpoint"])(
    "gives exit 3 and the remedy for %s without credentials",
    async (flag) => {
      const box = sandbox();
      const url = await deployment(box);
      Object.assign(box.env, { AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined });
      const { status, stderr } = await box.drover("jobs", flag, flag === "--stack" ? "Drover" : url);
      expect([status, stderr]).toEqual([3, expect.stringContaining("aws sso login")]);
    },
  );
});
