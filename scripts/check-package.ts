// Installs the package outside the checkout, in both ways that people do, and uses it as they would.
import { equal, match, ok } from "node:assert/strict";
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import manifest from "../package.json" with { type: "json" };
import { keepOffAws, passed, ROOT, run, temporaryFolder } from "./checks.js";

const APP = `import { App, Duration, Stack } from "aws-cdk-lib";
import { Group } from "aws-cdk-lib/aws-iam";
import { Drover, type DroverProps } from "drover-scheduler";

const app = new App({ outdir: "cdk.out" });
const stack = new Stack(app, "Lab");
const props: DroverProps = { retention: Duration.days(30), config: { limits: { max: { cpus: 8 } } } };
const drover = new Drover(stack, "Batch", props);
drover.grantSubmit(new Group(stack, "Scientists"));
app.synth();
`;

const CLIENT = `import { DroverClient, InputError, type JobReport } from "drover-scheduler/client";

export const wait = (client: DroverClient): Promise<JobReport> => client.wait("id");
// @ts-expect-error The types know the routes.
export const wrong = (client: DroverClient) => client.call("no such route", {});
try {
  new DroverClient({ endpoint: "not a URL" });
} catch (error) {
  console.log(error instanceof InputError);
}
`;

const scratch = temporaryFolder();
const pinned = (name: keyof typeof manifest.devDependencies): string =>
  `${name}@${manifest.devDependencies[name]}`;

async function fromTarball(): Promise<string> {
  await run(ROOT, "npm", "pack", "--pack-destination", scratch);
  return join(scratch, `${manifest.name}-${manifest.version}.tgz`);
}

/** Makes a repository of the files as they are now, so that a change can be checked before it is committed. */
async function fromGit(): Promise<string> {
  const repository = join(scratch, "repository");
  const files = await run(ROOT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
  for (const file of files.split("\0")) {
    if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(repository, file));
  }
  await run(repository, "git", "init");
  await run(repository, "git", "add", ".");
  await run(
    repository,
    "git",
    "-c",
    "user.name=check",
    "-c",
    "user.email=check@localhost",
    "commit",
    "-m",
    "Check",
  );
  return `git+file://${repository}`;
}

/** Compiles the program as CommonJS and as an ES module, and returns the two files to run. */
async function compile(project: string, name: string, source: string): Promise<string[]> {
  const sources = [`${name}.cts`, `${name}.mts`];
  for (const file of sources) writeFileSync(join(project, file), source);
  const options = ["--strict", "--module", "node16", "--types", "node"];
  await run(project, join(ROOT, "node_modules/.bin/tsc"), ...options, ...sources);
  return [`${name}.cjs`, `${name}.mjs`];
}

async function check(way: string, source: string): Promise<void> {
  const project = join(scratch, way);
  const install = (...names: string[]): Promise<string> =>
    run(project, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", ...names);
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), "{}");

  await install(source, pinned("@types/node"));
  ok(!existsSync(join(project, "node_modules/aws-cdk-lib")), "the CLI alone must not install CDK");
  const tour = `node_modules/${manifest.name}/examples/tour`;
  const flags = ["--config", `${tour}/drover.yaml`, "--json"];
  const report = await run(project, "node_modules/.bin/drover", "run", `${tour}/job.yaml`, ...flags);
  equal(JSON.parse(report).state, "succeeded");
  passed(`${way}: drover run runs the example, without CDK`);

  for (const file of await compile(project, "client", CLIENT))
    equal(await run(project, "node", file), "true\n");
  passed(`${way}: the client loads by require and by import, with its types, without CDK`);

  await install(pinned("aws-cdk-lib"), pinned("constructs"));
  for (const file of await compile(project, "app", APP)) {
    await run(project, "node", file);
    match(readFileSync(join(project, "cdk.out/Lab.template.json"), "utf8"), /DroverEndpoint/);
  }
  passed(`${way}: a ten-line CDK app synthesizes by require and by import, with its types`);
}

keepOffAws("http://127.0.0.1:4566");
await check("npm-pack", await fromTarball());
await check("git-url", await fromGit());
