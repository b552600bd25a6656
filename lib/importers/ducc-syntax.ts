import { InputError, quote } from "../model/errors.js";
import { suggest } from "../model/parse.js";

const BLOCK_TYPES = ["Class", "Nodepool", "User"] as const;

/** A block is written `TYPE NAME [PARENT] { pairs }`. A parent in the header is kept as the pair `parent`. */
export interface DuccBlock {
  type: (typeof BLOCK_TYPES)[number];
  name: string;
  line: number;
  pairs: Map<string, Pair>;
}

/** A pair is a key's value and its line. A value of several words has them joined by spaces. */
export interface Pair {
  value: string;
  line: number;
}

/** An import reports here what is wrong with the file, and what it cannot carry over. */
export interface Diagnostics {
  refuse(line: number | undefined, message: string): void;
  warn(line: number, message: string): void;
}

interface Token {
  text: string;
  line: number;
}

const LINE_END = "\n";
const PUNCTUATION = new Set(["{", "}", ";", "=", LINE_END]);

/** Commas count as spaces. DUCC takes a `#` after a value as part of it; here it starts a comment. */
function tokenize(text: string): Token[] {
  return text.split("\n").flatMap((content, at) => {
    const words = content.replace(/(^|[\s{};])#.*/s, "$1").match(/[{};=]|[^\s,{};=]+/g) ?? [];
    return [...words, LINE_END].map((word) => ({ text: word, line: at + 1 }));
  });
}

class Parser {
  private at = 0;

  constructor(
    private readonly tokens: Token[],
    private readonly file: string,
  ) {}

  blocks(): DuccBlock[] {
    const blocks: DuccBlock[] = [];
    for (let token = this.nextStatement(); token; token = this.nextStatement())
      blocks.push(this.block(token));
    return blocks;
  }

  private block({ text, line }: Token): DuccBlock {
    const type = BLOCK_TYPES.find((one) => one === text);
    if (!type)
      throw this.fault(line, `a block cannot start with ${quote(text)}; ${suggest(text, BLOCK_TYPES)}`);
    const [name, parent, extra] = this.words();
    if (name === undefined) throw this.fault(line, `${type} needs a name`);
    if (
      extra !== undefined ||
      (parent !== undefined && type !== "Class") ||
      this.nextStatement()?.text !== "{"
    ) {
      throw this.fault(line, `expected ${type} NAME${type === "Class" ? " [PARENT]" : ""} and then {`);
    }

    const pairs = new Map<string, Pair>(parent === undefined ? [] : [["parent", { value: parent, line }]]);
    for (let key = this.nextStatement(); key?.text !== "}"; key = this.nextStatement()) {
      if (!key) throw this.fault(line, `${type} ${quote(name)} has no closing }`);
      const value = this.value(key);
      if (this.take("{")) throw this.fault(line, `${type} ${quote(name)} has no closing }`);
      if (pairs.has(key.text))
        throw this.fault(key.line, `${quote(key.text)} is given twice in ${quote(name)}`);
      pairs.set(key.text, { value, line: key.line });
    }
    return { type, name, line, pairs };
  }

  private value({ text, line }: Token): string {
    if (PUNCTUATION.has(text)) throw this.fault(line, `expected a key, not ${text}`);
    this.take("=");
    const words = this.words();
    if (this.take("="))
      throw this.fault(line, `put a ; or a line end between ${quote(text)} and the next key`);
    return words.join(" ");
  }

  private words(): string[] {
    const words: string[] = [];
    for (let token = this.peek(); token && !PUNCTUATION.has(token.text); token = this.peek()) {
      words.push(token.text);
      this.at += 1;
    }
    return words;
  }

  /** Takes the next token that is not a separator. */
  private nextStatement(): Token | undefined {
    while (this.take(LINE_END) || this.take(";"));
    return this.tokens[this.at++];
  }

  private take(text: string): boolean {
    const found = this.peek()?.text === text;
    if (found) this.at += 1;
    return found;
  }

  private peek(): Token | undefined {
    return this.tokens[this.at];
  }

  private fault(line: number, message: string): InputError {
    return new InputError([{ file: this.file, line, message }]);
  }
}

/** Reads the blocks of a `ducc.classes` file, and stops at the first fault in its syntax. */
export function parseBlocks(text: string, file: string): DuccBlock[] {
  return new Parser(tokenize(text), file).blocks();
}

/** Returns the block and its ancestors. It stops at a parent that is absent, unknown or already listed. */
export function withAncestors(block: DuccBlock, byName: Map<string, DuccBlock>): DuccBlock[] {
  const ancestry = new Set([block]);
  for (const { pairs } of ancestry) {
    const parent = byName.get(pairs.get("parent")?.value ?? "");
    if (parent) ancestry.add(parent);
  }
  return [...ancestry];
}

/** Returns the blocks of one type by name. It refuses a repeated name, an unknown parent and a loop of parents. */
export function blocksByName(
  blocks: DuccBlock[],
  type: DuccBlock["type"],
  diagnostics: Diagnostics,
): Map<string, DuccBlock> {
  const byName = new Map<string, DuccBlock>();
  for (const block of blocks.filter((one) => one.type === type)) {
    const first = byName.get(block.name);
    if (first)
      diagnostics.refuse(
        block.line,
        `${type} ${quote(block.name)} is declared twice, first on line ${first.line}`,
      );
    else byName.set(block.name, block);
  }

  const looping = new Set<DuccBlock>();
  for (const block of byName.values()) {
    const parent = block.pairs.get("parent");
    if (!parent || looping.has(block)) continue;
    const ancestry = withAncestors(block, byName);
    if (!byName.has(parent.value)) {
      const advice = suggest(parent.value, [...byName.keys()]);
      diagnostics.refuse(
        parent.line,
        `${quote(block.name)} names the unknown parent ${quote(parent.value)}; ${advice}`,
      );
    } else if (ancestry.at(-1)?.pairs.get("parent")?.value === block.name) {
      for (const member of ancestry) looping.add(member);
      const loop = [...ancestry, block].map(({ name }) => name).join(" -> ");
      diagnostics.refuse(parent.line, `${type} parents loop: ${loop}`);
    }
  }
  return byName;
}
