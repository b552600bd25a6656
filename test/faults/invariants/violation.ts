/** The invariants are numbered as in docs/guarantees.md. */
export type Invariant = 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10;

export function ensure(invariant: Invariant, holds: unknown, otherwise: () => string): void {
  if (!holds) throw new Error(`Invariant ${invariant} is broken: ${otherwise()}`);
}
