import { parseBytes, parseSeconds } from "../../model/units.js";

/** A quantity is Nextflow's `MemoryUnit` in bytes, or its `Duration` in seconds. */
export class Quantity {
  constructor(
    readonly amount: number,
    readonly unit: "B" | "s",
  ) {}

  toString(): string {
    return `${this.amount}${this.unit}`;
  }
}

export type Value = number | string | boolean | null | Quantity | Value[] | Map<string, Value>;

/** An expression needs something that the importer does not know. The message says what. */
export class Unreadable extends Error {}

/** No real list of exit codes is longer than this, and neither is a text that names an amount. */
const MAX_LENGTH = 1000;

export function isTrue(value: Value): boolean {
  if (value instanceof Quantity) return value.amount !== 0;
  return Array.isArray(value) ? value.length > 0 : Boolean(value);
}

export function toNumber(value: Value | undefined): number {
  const number = typeof value === "string" && value.trim() ? Number(value) : value;
  if (typeof number === "number" && Number.isFinite(number)) return number;
  throw new Unreadable(`uses ${value} as a number`);
}

export function toQuantity(value: Value | undefined, unit: Quantity["unit"]): Quantity {
  if (value instanceof Quantity && value.unit === unit) return value;
  const amount = typeof value === "string" ? (unit === "B" ? parseBytes : parseSeconds)(value) : undefined;
  if (amount === undefined) throw new Unreadable(`uses ${value} as a ${unit === "B" ? "size" : "duration"}`);
  return new Quantity(amount, unit);
}

export function bounded<Long extends string | Value[]>(value: Long): Long {
  const length = typeof value === "string" ? value.length : (value as unknown[]).flat(Infinity).length;
  if (length > MAX_LENGTH) throw new Unreadable("makes a list or a text that is too long");
  return value;
}

/** Returns a property, such as the `GB` of `2.GB`. A lower-case `m` means minutes, as it does in Nextflow. */
export function propertyOf(value: Value, name: string): Value {
  if (value instanceof Map) return value.get(name) ?? null;
  const seconds = name === name.toLowerCase() ? parseSeconds(`1${name}`) : undefined;
  const perUnit = seconds ?? parseBytes(`1${name}`);
  if (typeof value !== "number" || perUnit === undefined) throw new Unreadable(`uses .${name}`);
  return new Quantity(value * perUnit, seconds === undefined ? "B" : "s");
}

/** Returns two amounts in one unit. A text beside a quantity is read as one, as in a comparison with `'128.GB'`. */
function amountsOf(a: Value, b: Value): [number, number] {
  const unit = [a, b].find((value) => value instanceof Quantity)?.unit;
  return unit ? [toQuantity(a, unit).amount, toQuantity(b, unit).amount] : [toNumber(a), toNumber(b)];
}

function compare(a: Value, b: Value): number {
  const [left, right] = amountsOf(a, b);
  return left - right;
}

function isEqual(a: Value, b: Value): boolean {
  return a instanceof Quantity && b instanceof Quantity ? String(a) === String(b) : a === b;
}

function contains(list: Value, wanted: Value): boolean {
  return [list].flat().some((value) => isEqual(value, wanted));
}

function add(a: Value, b: Value, sign: 1 | -1): Value {
  if (Array.isArray(a)) return sign > 0 ? bounded(a.concat(b)) : a.filter((value) => !contains(b, value));
  if (sign > 0 && (typeof a === "string" || (typeof a === "number" && typeof b === "string")))
    return bounded(`${a}${b}`);
  const [left, right] = amountsOf(a, b);
  return a instanceof Quantity ? new Quantity(left + sign * right, a.unit) : left + sign * right;
}

function multiply(a: Value, b: Value): Value {
  if (a instanceof Quantity) return new Quantity(a.amount * toNumber(b), a.unit);
  return b instanceof Quantity ? multiply(b, a) : toNumber(a) * toNumber(b);
}

function range(first: number, last: number): Value[] {
  const length = Math.min(Math.abs(last - first), MAX_LENGTH) + 1;
  return bounded(Array.from({ length }, (_, at) => Math.min(first, last) + at));
}

export const OPERATORS: Record<string, (a: Value, b: Value) => Value> = {
  "==": isEqual,
  "!=": (a, b) => !isEqual(a, b),
  "<": (a, b) => compare(a, b) < 0,
  "<=": (a, b) => compare(a, b) <= 0,
  ">": (a, b) => compare(a, b) > 0,
  ">=": (a, b) => compare(a, b) >= 0,
  in: (a, b) => contains(b, a),
  "!in": (a, b) => !contains(b, a),
  "..": (a, b) => range(toNumber(a), toNumber(b)),
  "..<": (a, b) => range(toNumber(a), toNumber(b) - 1),
  "<<": (a, b) => (Array.isArray(a) ? bounded([...a, b]) : toNumber(a) * 2 ** toNumber(b)),
  "+": (a, b) => add(a, b, 1),
  "-": (a, b) => add(a, b, -1),
  "*": multiply,
  "/": (a, b) =>
    a instanceof Quantity ? new Quantity(a.amount / toNumber(b), a.unit) : toNumber(a) / toNumber(b),
  "%": (a, b) => toNumber(a) % toNumber(b),
  "**": (a, b) => toNumber(a) ** toNumber(b),
};

type Builtin = (first: Value, ...rest: Value[]) => Value;

const pick =
  (sign: 1 | -1): Builtin =>
  (...values) =>
    values
      .flat()
      .reduce((best, value) => (compare(value, best) * sign > 0 ? value : best), values.flat()[0] ?? 0);
const inUnits =
  (unit: Quantity["unit"], size: number): Builtin =>
  (value) =>
    Math.floor(toQuantity(value, unit).amount / size);

/**
 * These are the functions, methods and `as` conversions that can be evaluated, keyed by the last part of their names.
 * A method's receiver is its first argument.
 */
export const BUILTINS = new Map(
  Object.entries<Builtin>({
    // Pipelines define these to cap a request at `params.max_*`. Those parameters are imported as `limits.max`.
    "check_max check_resource checkMax": (value) => value,
    min: pick(-1),
    max: pick(1),
    pow: (base, power) => toNumber(base) ** toNumber(power),
    sqrt: (value) => Math.sqrt(toNumber(value)),
    ceil: (value) => Math.ceil(toNumber(value)),
    floor: (value) => Math.floor(toNumber(value)),
    round: (value) => Math.round(toNumber(value)),
    intdiv: (a, b) => Math.trunc(toNumber(a) / toNumber(b)),
    multiply: (a, b = null) => multiply(a, b),
    contains: (list, wanted = null) =>
      typeof list === "string" ? list.includes(String(wanted)) : contains(list, wanted),
    getAt: (from, key = null) =>
      Array.isArray(from) ? (from.at(toNumber(key)) ?? null) : propertyOf(from, String(key)),
    flatten: (list) => bounded([list].flat().flat()),
    "toList List": (list) => list,
    "int long Integer Long toInteger toLong intValue longValue": (value) => Math.trunc(toNumber(value)),
    "float double Float Double toFloat toDouble": (value) => toNumber(value),
    "toString String": (value) => String(value),
    "MemoryUnit toMemory": (value) =>
      typeof value === "number" ? new Quantity(value, "B") : toQuantity(value, "B"),
    "Duration toDuration": (value) => toQuantity(value, "s"),
    toBytes: inUnits("B", 1),
    toMega: inUnits("B", 1024 ** 2),
    toGiga: inUnits("B", 1024 ** 3),
    toMinutes: inUnits("s", 60),
    toHours: inUnits("s", 3600),
  }).flatMap(([names, builtin]) => names.split(" ").map((name) => [name, builtin] as const)),
);
