import { deepEqual, match } from "node:assert/strict";
import { once } from "node:events";
import { cpSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import {
  CreateStateMachineCommand,
  DescribeStateMachineCommand,
  ListStateMachinesCommand,
  SFNClient,
} from "@aws-sdk/client-sfn";
import { DroverClient } from "../../lib/client/client.js";
import { findDeployment } from "../../lib/client/stack.js";
import { eventually, keepOffAws, passed, ROOT, run, whileRunning } from "../checks.js";
import { API_PATH, Gateway } from "./gateway.js";
import { CONFIG, type Paths, pathsOnMoto } from "./job-path.js";

export interface MotoRun {
  paths: Paths;
  /** These are the resource types that moto said it left out. */
  skipped: string[];
}

/** Deploys the checkout's app to moto with the real CDK CLI, leaving `cdk.out` in the folder, and runs a job there. */
export async function checkOnMoto(python: string, folder: string): Promise<MotoRun> {
  const motoPort = await freePort();
  const gateway = new Gateway(motoPort);
  const port = await gateway.listen();
  const url = `http://127.0.0.1:${port}`;
  keepOffAws(url);
  process.env.AWS_ENDPOINT_URL_S3_FOR_CLOUDFORMATION = `http://localhost:${port}`;

  const log = join(folder, "moto.log");
  const env = {
    ...process.env,
    MOTO_PORT: String(port),
    MOTO_IAM_LOAD_MANAGED_POLICIES: "true",
    PYTHONWARNINGS: "ignore",
  };
  const server = join(import.meta.dirname, "moto_server.py");
  const output = openSync(log, "w");
  return whileRunning(
    [python, server, String(motoPort)],
    { env, stdio: ["ignore", output, output] },
    async () => {
      await eventually("moto", () => configure(url, false));
      await deploy(folder);
      passed("cdk bootstrap and cdk deploy succeed against moto");

      const { endpoint, jobMachineArn = "" } = await findDeployment("Drover");
      match(`${endpoint} ${jobMachineArn}`, /^https:\/\/\w+\.execute-api\.\S+ arn:.*-Job$/);
      passed("--stack finds the endpoint and the Job machine in the stack's outputs");
      const { document } = await new DroverClient({ endpoint: url + API_PATH }).call("config", {});
      deepEqual(document, CONFIG);
      passed("the deploy activated ./drover.yaml");

      await makeMachinesExecute(url);
      const paths = await pathsOnMoto(folder, url + API_PATH);
      deepEqual(gateway.failures, []);
      const skipped = readFileSync(log, "utf8").match(/(?<=No Moto CloudFormation support for )\S+/g) ?? [];
      return { paths, skipped: [...new Set(skipped)].sort() };
    },
  ).catch((cause) => {
    const said = [...new Set(gateway.failures), readFileSync(log, "utf8").slice(-4000)];
    throw new Error(`The check on moto failed. The handlers and moto said:\n${said.join("\n")}`, { cause });
  });
}

async function deploy(folder: string): Promise<void> {
  cpSync(join(ROOT, "cdk.json"), join(folder, "cdk.json"));
  writeFileSync(join(folder, "drover.yaml"), JSON.stringify(CONFIG));
  const cdk = (...args: string[]): Promise<string> =>
    run(folder, join(ROOT, "node_modules/.bin/cdk"), ...args);
  await cdk("synth", "--quiet", "--app", `node "${ROOT}/node_modules/.bin/tsx" "${ROOT}/bin/app.ts"`);
  await cdk("bootstrap", "--app", "cdk.out", "aws://123456789012/us-east-1");
  await cdk("deploy", "--app", "cdk.out", "--method", "direct", "--require-approval", "never");
}

/** moto deploys state machines to a backend that cannot execute them, so they are copied to the one that can. */
async function makeMachinesExecute(url: string): Promise<void> {
  const client = new SFNClient({});
  const { stateMachines = [] } = await client.send(new ListStateMachinesCommand({}));
  const machines = await Promise.all(
    stateMachines.map(({ stateMachineArn }) =>
      client.send(new DescribeStateMachineCommand({ stateMachineArn })),
    ),
  );
  await configure(url, true);
  for (const { name, definition, roleArn } of machines) {
    await client.send(new CreateStateMachineCommand({ name, definition, roleArn }));
  }
}

async function configure(url: string, execute: boolean): Promise<true> {
  const { ok, status } = await fetch(`${url}/moto-api/config`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ stepfunctions: { execute_state_machine: execute }, batch: { use_docker: false } }),
  });
  if (!ok) throw new Error(`moto refused its settings with status ${status}`);
  return true;
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
