import { randomUUID } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf } from "../system.js";
import { type Engine, NO_SUCH_PROGRAM, removeContainer, runEngine } from "./engine.js";

/** A tar archive with no files is two blocks of zeros. */
const EMPTY_ARCHIVE = Buffer.alloc(1024);

/**
 * Returns the reason why the engine cannot start any container, or undefined if it can. It needs no registry,
 * because it runs an empty image. An engine that works gets as far as finding that the program is missing.
 */
export async function whyNoContainerStarts({ name }: Engine): Promise<string | undefined> {
  const probe = `drover-probe-${randomUUID()}`;
  const image = `localhost/${probe}`;
  const folder = await mkdtemp(join(tmpdir(), "drover-probe-"));
  try {
    await writeFile(join(folder, "empty.tar"), EMPTY_ARCHIVE);
    await runEngine(name, ["import", join(folder, "empty.tar"), image]);
    const options = ["--pull=never", "--log-driver=none", "--memory=64m", "--memory-swap=64m"];
    await runEngine(name, ["create", `--name=${probe}`, ...options, "--entrypoint=/missing", image]);
    await runEngine(name, ["start", "--attach", probe]);
    return undefined;
  } catch (error) {
    return NO_SUCH_PROGRAM.test(messageOf(error)) ? undefined : messageOf(error);
  } finally {
    // An engine that is broken may well fail to remove them, or never have made them.
    await removeContainer(name, probe).catch(() => {});
    await runEngine(name, ["rmi", image]).catch(() => {});
    await rm(folder, { recursive: true, force: true });
  }
}
