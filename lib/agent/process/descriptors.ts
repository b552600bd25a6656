import { closeSync, readdirSync } from "node:fs";
import { readOrEmpty } from "../system.js";

const O_CLOEXEC = 0o2000000;

/**
 * Closes the descriptors that this process inherited and would pass on to every task, such as those of the embedded
 * runtime's database. Node opens its own with O_CLOEXEC. On macOS, Node passes none on in the first place.
 */
export function closeInheritedDescriptors(): void {
  if (process.platform !== "linux") return;
  for (const fd of readdirSync("/proc/self/fd").map(Number)) {
    const flags = /^flags:\s+(\d+)/m.exec(readOrEmpty(`/proc/self/fdinfo/${fd}`))?.[1];
    if (fd > 2 && flags && (Number.parseInt(flags, 8) & O_CLOEXEC) === 0) closeSync(fd);
  }
}
