/**
 * Some keys were released, in stored items or in the inputs of executions, under other names than the code uses.
 * They must keep that spelling, so they are renamed where they enter and leave. The order of the keys is kept,
 * because Step Functions and conditional writes compare JSON as text.
 */
export class Spelling<Value extends object> {
  private readonly released: Map<string, string>;
  private readonly inCode: Map<string, string>;

  /** `names` goes from the name in the code to the released one. */
  constructor(names: { [Key in keyof Value]?: string }) {
    const pairs = Object.entries(names as Record<string, string>);
    this.released = new Map(pairs);
    this.inCode = new Map(pairs.map(([code, released]) => [released, code]));
  }

  /** The result has the released keys. It keeps the type only so that it can be nested in its parent. */
  readonly write = <Whole>(value: Whole): Whole => renameKeys(value, this.released);

  readonly read = <Whole>(value: Whole): Whole => renameKeys(value, this.inCode);
}

function renameKeys<Value>(value: Value, names: ReadonlyMap<string, string>): Value {
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, one]) => [names.get(key) ?? key, one])) as Value;
}
