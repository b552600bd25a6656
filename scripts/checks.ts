// The checks that run outside `npm test` share these helpers.
import { type ChildProcess, execFile, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

export const ROOT = join(import.meta.dirname, "..");

const LONGEST_COMMAND_MS = 15 * 60_000;

/** From here on, this process and its children reach no AWS but the given one, whatever credentials they had. */
export function keepOffAws(loopbackUrl: string): void {
  for (const name of Object.keys(process.env)) if (/^(AWS|CDK)_/.test(name)) delete process.env[name];
  Object.assign(process.env, {
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_CONFIG_FILE: "/dev/null",
    AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
    AWS_ACCESS_KEY_ID: "test",
    AWS_SECRET_ACCESS_KEY: "test",
    AWS_REGION: "us-east-1",
    AWS_ENDPOINT_URL: loopbackUrl,
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
    CDK_DISABLE_CLI_TELEMETRY: "true",
    CDK_DISABLE_VERSION_CHECK: "true",
  });
}

/** Returns a new folder, which is removed when the process exits. */
export function temporaryFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "drover-check-")));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

/** Returns what the command printed. If the command fails, this throws an error that holds its output. */
export async function run(cwd: string, program: string, ...args: string[]): Promise<string> {
  const options = { cwd, maxBuffer: Number.POSITIVE_INFINITY, timeout: LONGEST_COMMAND_MS };
  const { stdout } = await promisify(execFile)(program, args, options).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout ?? ""}`);
  });
  return stdout;
}

/** Keeps a program running for as long as `use` takes. */
export async function whileRunning<Result>(
  [program, ...args]: [string, ...string[]],
  options: SpawnOptions,
  use: () => Promise<Result>,
): Promise<Result> {
  const child: ChildProcess = spawn(program, args, { stdio: "ignore", ...options });
  const exited = once(child, "exit");
  const early = exited.then(([status]) =>
    Promise.reject(new Error(`${args.join(" ")} exited with ${status}`)),
  );
  try {
    return await Promise.race([use(), early]);
  } finally {
    child.kill();
    await exited;
  }
}

/** Calls `ask` until it returns a value, and returns that. Until then it may throw or return undefined. */
export async function eventually<Value>(what: string, ask: () => Promise<Value | undefined>): Promise<Value> {
  for (const deadline = Date.now() + 180_000; Date.now() < deadline; await sleep(200)) {
    const value = await ask().catch(() => undefined);
    if (value !== undefined) return value;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}

export function passed(what: string): void {
  console.log(`ok  ${what}`);
}
