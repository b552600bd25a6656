/** This is the Mulberry32 generator. Every choice in a run comes from one of these, so a seed replays it exactly. */
export class Random {
  constructor(private state: number) {}

  readonly next = (): number => {
    this.state = (this.state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(this.state ^ (this.state >>> 15), this.state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  /** Returns a whole number, with both ends included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  /** Every order of magnitude is as likely as the next, since races live at all of them. */
  scale(least: number, most: number): number {
    return Math.round(least * (most / least) ** this.next());
  }

  /** Returns so many of the values, in a random order. */
  sample<Value>(values: readonly Value[], count = values.length): Value[] {
    const drawn = values.map((value) => ({ value, order: this.next() })).sort((a, b) => a.order - b.order);
    return drawn.slice(0, count).map(({ value }) => value);
  }

  pick<Value>(values: readonly Value[]): Value {
    return values[this.between(0, values.length - 1)]!;
  }
}
