import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT, run } from "../checks.js";

const FOLDER = join(ROOT, ".tools/independent");

/**
 * moto is pinned, because moto_server.py uses its internals. Its server imports the last five without
 * declaring them.
 */
const PACKAGES = [
  "moto=5.1.22",
  "cfn-lint=1.47.1",
  "antlr4-python3-runtime",
  "jsonpath-ng",
  "docker-py",
  "graphql-core",
  "setuptools",
];

/** Installs the tools if they are missing, and returns the path of their Python. */
export async function installTools(): Promise<string> {
  const finished = join(FOLDER, `installed ${PACKAGES.join(" ")}`);
  if (!existsSync(finished)) {
    await run(ROOT, "micromamba", "--version").catch(() => {
      throw new Error("The independent checks install their tools with micromamba. Put it on the PATH.");
    });
    console.log("Installing moto and cfn-lint from conda-forge into .tools");
    rmSync(FOLDER, { recursive: true, force: true });
    await run(
      ROOT,
      "micromamba",
      "create",
      "-y",
      "-p",
      FOLDER,
      "--override-channels",
      "-c",
      "conda-forge",
      ...PACKAGES,
    );
    writeFileSync(finished, "");
  }
  return join(FOLDER, "bin/python");
}
