import {
  EVENT_ID,
  type Event,
  getScalarValue,
  parseEvents,
  SCALAR_STYLE,
  type ScalarEvent,
  YAMLException,
} from "js-yaml";
import { InputError, type Path, type Problem, quote } from "../model/errors.js";
import { MAX_ALIASES, MAX_DEPTH, MAX_FILE_VALUES, MAX_KEYS, MAX_PROBLEMS } from "../model/input-limits.js";
import { isMapping } from "../model/parse.js";
import { plural } from "../model/units.js";
import { positionAt } from "./text.js";

/** Converts an unquoted scalar to its value. If it returns `undefined`, the key is left out. */
type ScalarReader = (typed: string, path: Path) => unknown;

interface ParsedYaml {
  value: unknown;
  /** Returns the line and column of the value at a path, or of its nearest ancestor that is in the file. */
  positionOf(path: Path): { line: number; column: number };
}

/**
 * Parses YAML, and therefore JSON too. The value is built from the parser's events, because they keep each scalar as
 * it was typed.
 */
export function parseYaml(file: string, text: string, readScalar: ScalarReader): ParsedYaml {
  const events = eventsOf(file, text);
  const builder = new DocumentBuilder(file, text, events, readScalar);
  const value = builder.document();
  return { value, positionOf: (path) => positionAt(text, builder.offsetOf(value, path)) };
}

/**
 * This matches quoted text and comments, so that they are skipped. Its first group captures a character that starts a
 * value or the first key of a mapping in a list, and its second group captures an alias.
 */
const VALUE_MARKS =
  /"[^"\n]*"|'[^'\n]*'|(?<!\S)#.*|([,[{]|[:?-](?=\s)|(?<=- )(?=[^\s:,{[]{1,99}:\s).|(?<="):)|(?<=[,[]|[,:-] )(\*)\w/g;

/**
 * Returns the limit that the text exceeds, if any. The parser cannot be interrupted, so its work is estimated first.
 */
function exceededLimit(text: string): string | undefined {
  let values = 0;
  let aliases = 0;
  for (const [, mark, alias] of text.matchAll(VALUE_MARKS)) {
    if (mark && ++values > MAX_FILE_VALUES) return plural(MAX_FILE_VALUES, "value");
    if (alias && ++aliases > MAX_ALIASES) return `${MAX_ALIASES.toLocaleString("en-US")} aliases`;
  }
  return undefined;
}

function eventsOf(file: string, text: string): Event[] {
  const limit = text.length > MAX_FILE_VALUES && exceededLimit(text);
  if (limit) throw new InputError([{ file, message: `is over the limit of ${limit}` }]);
  try {
    return parseEvents(text, { maxDepth: MAX_DEPTH });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const message = error.reason.includes("maxDepth")
      ? `is nested deeper than the limit of ${MAX_DEPTH} levels`
      : `is not valid YAML or JSON: ${error.reason}`;
    throw new InputError([{ file, ...positionAt(text, error.mark?.position ?? 0), message }]);
  }
}

function setOwn(mapping: Record<string, unknown>, key: string, value: unknown): void {
  if (key !== "__proto__") mapping[key] = value;
  else Object.defineProperty(mapping, key, { value, enumerable: true, writable: true, configurable: true });
}

class DocumentBuilder {
  private next = 0;
  private aliases = 0;
  private mergedKeys = 0;
  private readonly path: Path[number][] = [];
  private readonly problems: Problem[] = [];
  private readonly anchors = new Map<string, { event: Event; value: unknown }>();
  /** This records the offset of each entry of a list, and of each key of a mapping, in the order of the file. */
  private readonly offsets = new Map<unknown, (string | number)[]>();

  constructor(
    private readonly file: string,
    private readonly text: string,
    private readonly events: Event[],
    private readonly readScalar: ScalarReader,
  ) {}

  document(): unknown {
    const documents: unknown[] = [];
    while (this.events[this.next++]) {
      const offset = this.offsetOfNext();
      const value = this.node();
      if (value !== undefined && documents.push(value) > 1)
        this.refuse(offset, "a second document starts here: keep one to a file");
      this.next += 1;
    }
    this.events.length = 0;
    if (this.problems.length > 0) throw new InputError(this.problems);
    return documents[0];
  }

  offsetOf(root: unknown, path: Path): number {
    let offset = Math.max(0, this.text.search(/^[^#\s]/m));
    let value = root;
    for (const key of path) {
      const known = this.offsets.get(value) ?? [];
      const found = Array.isArray(value) ? known[Number(key)] : known[known.lastIndexOf(String(key)) + 1];
      if (typeof found !== "number") break;
      offset = found;
      value = Reflect.get(Object(value), key);
    }
    return offset;
  }

  private node(): unknown {
    const event = this.events[this.next++];
    if (!event || event.type === EVENT_ID.POP || event.type === EVENT_ID.DOCUMENT) return undefined;
    const anchor = event.anchorStart < 0 ? undefined : this.text.slice(event.anchorStart, event.anchorEnd);
    if (event.type === EVENT_ID.ALIAS) return this.alias(anchor ?? "", event.anchorStart - 1);

    const tag = event.tagStart < 0 ? "" : this.text.slice(event.tagStart, event.tagEnd);
    if (tag && !/^!!(str|int|float|bool|seq|map)$/.test(tag)) {
      this.refuse(event.tagStart, `YAML reads ${quote(tag)} as a tag: put the value in quotes`);
    }
    const value =
      event.type === EVENT_ID.SCALAR
        ? this.scalar(event)
        : event.type === EVENT_ID.SEQUENCE
          ? this.list()
          : this.mapping();
    if (anchor !== undefined) this.anchors.set(anchor, { event, value });
    return value;
  }

  private scalar(event: ScalarEvent): unknown {
    const typed = getScalarValue(this.text, event);
    const plain =
      event.style === SCALAR_STYLE.PLAIN &&
      !(event.tagStart >= 0 && this.text.startsWith("!!str", event.tagStart));
    return plain ? this.readScalar(typed, this.path) : typed;
  }

  private alias(name: string, offset: number): unknown {
    if (++this.aliases > MAX_ALIASES)
      this.stop(offset, `is over the limit of ${MAX_ALIASES.toLocaleString("en-US")} aliases`);
    const { event, value } = this.anchors.get(name) ?? {};
    if (!event)
      this.refuse(offset, `no anchor ${quote(name)} ends before this alias: if it is text, put it in quotes`);
    return event?.type === EVENT_ID.SCALAR ? this.scalar(event) : value;
  }

  private list(): unknown[] {
    const list: unknown[] = [];
    const offsets: number[] = [];
    while (!this.takeEnd()) {
      offsets.push(this.offsetOfNext());
      list.push(this.child(list.length) ?? null);
    }
    if (list.length > 0) this.offsets.set(list, offsets.slice());
    return list;
  }

  private mapping(): Record<string, unknown> {
    const mapping: Record<string, unknown> = {};
    const offsets: (string | number)[] = [];
    const merges: [unknown, number][] = [];
    while (!this.takeEnd()) {
      const offset = this.offsetOfNext();
      if (offsets.length >= MAX_KEYS * 2)
        this.stop(offset, `is over the limit of ${plural(MAX_KEYS, "key")} in one mapping`);
      const key = this.key(offset);
      if (key === "<<" && this.text[offset] === "<") {
        for (const source of [this.node()].flat()) merges.push([source, offset]);
        continue;
      }
      if (Object.hasOwn(mapping, key)) this.refuse(offset, `the key ${quote(key)} is given twice`);
      const value = this.child(key);
      if (value !== undefined) setOwn(mapping, key, value);
      offsets.push(key, offset);
    }
    this.offsets.set(mapping, offsets.slice());
    for (const [source, offset] of merges) this.merge(mapping, source, offset);
    return mapping;
  }

  private key(offset: number): string {
    const event = this.events[this.next];
    if (event?.type === EVENT_ID.SCALAR && event.anchorStart < 0) {
      this.next += 1;
      return getScalarValue(this.text, event);
    }
    const key = this.node();
    if (typeof key !== "object") return String(key);
    this.stop(offset, "a key must be text: if this is a value, put it in quotes");
  }

  /** Applies a `<<` merge key. The mapping's own keys win, and after them the keys of the earliest merged mapping. */
  private merge(mapping: Record<string, unknown>, source: unknown, offset: number): void {
    if (!isMapping(source)) {
      this.refuse(offset, "<< merges only keys and values");
      return;
    }
    for (const [key, value] of Object.entries(source)) {
      if (++this.mergedKeys > MAX_FILE_VALUES)
        this.stop(offset, `is over the limit of ${plural(MAX_FILE_VALUES, "merged key")}`);
      if (Object.hasOwn(mapping, key)) continue;
      setOwn(mapping, key, value);
      this.offsets.get(mapping)?.push(key, offset);
    }
  }

  private child(key: Path[number]): unknown {
    this.path.push(key);
    const value = this.node();
    this.path.pop();
    return value;
  }

  private takeEnd(): boolean {
    const closing = (this.events[this.next]?.type ?? EVENT_ID.POP) === EVENT_ID.POP;
    if (closing) this.next += 1;
    return closing;
  }

  /** Returns the offset of the next node. An empty scalar has no offset, so it takes that of the node before it. */
  private offsetOfNext(): number {
    for (let at = this.next; at >= 0; at--) {
      const event = this.events[at];
      if (event?.type === EVENT_ID.ALIAS) return event.anchorStart - 1;
      if (event?.type === EVENT_ID.SEQUENCE || event?.type === EVENT_ID.MAPPING) return event.start;
      if (event?.type === EVENT_ID.SCALAR && event.valueStart >= 0) {
        const quoted =
          event.style === SCALAR_STYLE.SINGLE_QUOTED || event.style === SCALAR_STYLE.DOUBLE_QUOTED;
        return event.valueStart - (quoted ? 1 : 0);
      }
      if (this.next - at > MAX_DEPTH) break;
    }
    return 0;
  }

  private refuse(offset: number, message: string): void {
    if (this.problems.length >= MAX_PROBLEMS) throw new InputError(this.problems);
    this.problems.push({ file: this.file, ...positionAt(this.text, offset), message });
  }

  private stop(offset: number, message: string): never {
    this.refuse(offset, message);
    throw new InputError(this.problems);
  }
}
