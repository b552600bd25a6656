import { LaunchError } from "./sandbox.js";

/** Returns the devices to which the agent itself is confined, or undefined if it may use all of them. */
export function visibleDevices(): string[] | undefined {
  return process.env.CUDA_VISIBLE_DEVICES?.split(",")
    .map((device) => device.trim())
    .filter((device) => device !== "" && device !== "-1");
}

/** Hands each of the node's GPUs to one attempt at a time. */
export class Gpus {
  private readonly free: string[];

  constructor(
    readonly count: number,
    visible = visibleDevices() ?? [],
  ) {
    const numbered = Array.from({ length: count }, (_, index) => String(index));
    this.free = visible.length >= count ? visible.slice(0, count) : numbered;
  }

  take(count: number): string[] {
    if (count > this.free.length) {
      throw new LaunchError(`it needs ${count} of this node's GPUs, and ${this.free.length} are free`);
    }
    return this.free.splice(0, count);
  }

  release(devices: readonly string[]): void {
    this.free.push(...devices);
  }
}
