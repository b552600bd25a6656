import { execFile } from "node:child_process";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { describe, expect, it } from "vitest";
import { sandbox } from "../../support/drover.js";

/** Runs one script from a CommonJS bundle, in a folder with no node_modules above it. */
async function callFromBundle(worker?: string) {
  const { folder } = sandbox();
  const outfile = join(folder, "index.cjs");
  const contents = `import { runScript } from "./lib/scheduler/core/selectors/sandbox.ts";
    runScript({ name: "s.js", source: "const select = (n) => n + 1", argument: "1" }, 600)
      .then(({ end }) => console.log(end.json), ({ code }) => console.log(code));`;
  const define = { "import.meta.dirname": "__dirname" };
  await build({ stdin: { contents, resolveDir: "." }, bundle: true, platform: "node", define, outfile });
  if (worker) copyFileSync(worker, join(folder, "selector-worker.cjs"));
  return (await promisify(execFile)(process.execPath, [outfile], { timeout: 60_000 })).stdout;
}

describe("the bundled worker", () => {
  it.each(["select-cluster", "api"])("answers beside %s, and lets the process end", async (handler) => {
    expect(await callFromBundle(`dist/functions/${handler}/selector-worker.cjs`)).toBe("2\n");
  });

  it("fails the call when it cannot start, since that is no script's fault", async () => {
    expect(await callFromBundle()).toBe("MODULE_NOT_FOUND\n");
  });
});
