const MASK = "***";

/** A shorter line of a secret, such as a lone brace, gives nothing away and is found everywhere. */
const SHORTEST_LINE = 8;

/** Returns the forms in which a value is commonly printed. */
function formsOf(value: string): string[] {
  const lines = value.split("\n").map((line) => line.trim());
  const escaped = JSON.stringify(value).slice(1, -1);
  return [value, value.trim(), escaped, ...lines.filter((line) => line.length >= SHORTEST_LINE)];
}

/** Hides secrets in a stream of bytes, wherever the reads happen to split it. */
export class Masker {
  /** The longest form comes first, so that a whole secret wins over its first line. */
  private readonly forms: Buffer[];
  private held: Buffer = Buffer.alloc(0);

  constructor(values: readonly string[]) {
    const forms = new Set(values.filter((value) => value.trim()).flatMap(formsOf));
    this.forms = [...forms].map((form) => Buffer.from(form)).sort((a, b) => b.length - a.length);
  }

  /** Holds back an ending that could be the start of a secret. The result may share memory with `data`. */
  push(data: Buffer): Buffer {
    if (this.forms.length === 0) return data;
    const { masked, rest } = this.replace(Buffer.concat([this.held, data]), true);
    this.held = rest;
    return masked;
  }

  end(): Buffer {
    const { masked, rest } = this.replace(this.held, false);
    this.held = rest;
    return masked;
  }

  mask(text: string): string {
    return this.replace(Buffer.from(text), false).masked.toString();
  }

  private replace(data: Buffer, moreMayCome: boolean): { masked: Buffer; rest: Buffer } {
    const pieces: Buffer[] = [];
    const searches = this.forms.map((form) => ({ form, at: data.indexOf(form) }));
    let from = 0;
    let safeUntil = moreMayCome ? this.unfinishedAt(data, from) : data.length;
    for (;;) {
      let first: (typeof searches)[number] | undefined;
      for (const search of searches) {
        if (search.at >= 0 && search.at < from) search.at = data.indexOf(search.form, from);
        if (search.at >= 0 && search.at < (first?.at ?? safeUntil)) first = search;
      }
      pieces.push(data.subarray(from, first?.at ?? safeUntil));
      if (!first) return { masked: Buffer.concat(pieces), rest: data.subarray(safeUntil) };
      pieces.push(Buffer.from(MASK));
      from = first.at + first.form.length;
      if (from > safeUntil) safeUntil = this.unfinishedAt(data, from);
    }
  }

  /** Returns the start of the longest ending that more bytes could turn into a secret. */
  private unfinishedAt(data: Buffer, from: number): number {
    const longest = this.forms[0]?.length ?? 0;
    for (let at = Math.max(from, data.length - longest + 1); at < data.length; at++) {
      const length = data.length - at;
      const continues = (form: Buffer): boolean =>
        form[0] === data[at] && form.length > length && form.compare(data, at, data.length, 0, length) === 0;
      if (this.forms.some(continues)) return at;
    }
    return data.length;
  }
}
