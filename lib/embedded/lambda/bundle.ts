import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { compileFunction } from "node:vm";
import { REGION } from "../account.js";
import type { HostedFunction } from "./protocol.js";
import { type Link, type Packages, presetPackage } from "./sdk.js";

export type Handler = (event: unknown, context: object) => unknown;

/** Loads a bundle as Lambda would: with an environment of its own, and the SDK provided. */
export function loadHandler(hosted: HostedFunction, packages: Packages, link: Link): Handler {
  const env = {
    ...process.env,
    ...hosted.environment,
    AWS_REGION: REGION,
    AWS_LAMBDA_FUNCTION_NAME: hosted.name,
    AWS_LAMBDA_FUNCTION_VERSION: "$LATEST",
    AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(hosted.memoryMiB),
    AWS_LAMBDA_INITIALIZATION_TYPE: "on-demand",
  };
  const ownProcess: unknown = Object.create(process, { env: { value: env, enumerable: true } });
  const requireBeside = createRequire(hosted.file);
  const require = (name: string): unknown => {
    if (name === "process" || name === "node:process") return ownProcess;
    if (!name.startsWith("@aws-sdk/")) return requireBeside(name);
    const load = packages[name];
    if (!load) throw new Error(`The embedded runtime does not provide ${name}.`);
    return presetPackage(load, link);
  };

  const module = { exports: {} as Record<string, unknown> };
  const scope = {
    module,
    exports: module.exports,
    require,
    process: ownProcess,
    __filename: hosted.file,
    __dirname: dirname(hosted.file),
  };
  compileFunction(readFileSync(hosted.file, "utf8"), Object.keys(scope), { filename: hosted.file })(
    ...Object.values(scope),
  );
  const handler = module.exports[hosted.exportName];
  if (typeof handler !== "function") throw new Error(`${hosted.file} does not export ${hosted.exportName}.`);
  return handler as Handler;
}
