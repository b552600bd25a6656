const PAGE_BYTES = 4096;

/**
 * Returns true if this many page faults can account for a growth in memory that no sample saw. A program faults
 * once for each page that it allocates. It faults once for 16 pages or more of a mapped file, and never for a file
 * that it reads or writes, so the count tells a real spike from one of page cache.
 */
export function isAllocation(growthBytes: number, faults: number): boolean {
  return faults * PAGE_BYTES >= growthBytes * 0.9;
}
