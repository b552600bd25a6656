/**
 * What is remembered of a group's use of memory. It holds extremes and no counts, so learning an attempt
 * twice changes nothing, and n tasks in random order change it only about 8 ln n times.
 * An attempt's end time serves as its identity.
 */
export interface SizeHistory {
  /** The largest peaks of successes, largest first. */
  peaks: Peak[];
  /** The memory kill that happened at the largest size. */
  kill?: MemoryKill;
}

export interface Peak {
  peakMiB: number;
  endedAt: number;
}

export interface MemoryKill extends Peak {
  memoryMiB: number;
  /** The end times of later successes that used under half as much. Enough of them show that it was a runaway. */
  laterSmallPeaks: number[];
}
