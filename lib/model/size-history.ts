/**
 * Records a group's use of memory. It holds extremes and no counts, so learning an attempt twice changes nothing,
 * and n tasks in random order change it only about 8 ln n times. An attempt's end time serves as its identity.
 */
export interface SizeHistory {
  /** These are the largest peaks of successful attempts, largest first. */
  peaks: Peak[];
  /** This is the memory kill that happened at the largest size. */
  kill?: MemoryKill;
  /** An attempt failed at this learned size without being killed, and too little memory may be the reason. */
  failure?: { memoryMiB: number; endedAt: number };
  /** No success has used a larger fraction of its memory than this. It is rounded down, so it rarely changes. */
  fullest?: number;
}

export interface Peak {
  peakMiB: number;
  endedAt: number;
  /** This is true if the run did no real work. Such a peak shows that the work varies, but not what it needs. */
  startupOnly?: true;
}

export interface MemoryKill extends Peak {
  memoryMiB: number;
  /**
   * These are the end times of later successes that used under half as much memory. Enough of them show that the
   * killed attempt was a runaway.
   */
  laterSmallPeaks: number[];
}
