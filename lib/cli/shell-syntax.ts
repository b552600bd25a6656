// Reads just enough of a shell command to know how each `{}` in it is quoted, and which word it belongs to.

/** A `literal` placeholder is in a here-document that expands nothing, and an `ansi` one is inside $'…'. */
export type Quoting = "none" | "double" | "single" | "ansi" | "literal";

export interface Placeholder {
  /** These are its offsets in the whole command, and in the text of its word. */
  at: number;
  inWord: number;
  quoting: Quoting;
  /** The shell evaluates its value as arithmetic, in which a subscript can run commands. */
  isArithmetic?: boolean;
  /** It names the file of a redirection, so no command ever sees its value. */
  isFileName?: boolean;
}

export interface Word {
  /** This is the word without its quotes. */
  text: string;
  placeholders: Placeholder[];
  /** These are inside a substitution, whose result becomes part of the word. */
  substituted: Placeholder[];
  /** A word that is no argument has the operator that it follows, such as `>`. A here-document has `<<`. */
  redirection?: string;
}

export interface ShellCommand {
  /** Each simple command is a list of words, whether it stands by itself or inside a substitution. */
  commands: Word[][];
  placeholders: Placeholder[];
}

export function readShellCommand(text: string): ShellCommand {
  const reader = new Reader(text);
  reader.readCommands();
  return { commands: reader.commands, placeholders: reader.placeholders };
}

const emptyWord = (): Word => ({ text: "", placeholders: [], substituted: [] });

class Reader {
  readonly commands: Word[][] = [];
  readonly placeholders: Placeholder[] = [];
  private readonly hereDocuments: { word: Word; end: string; quoting: Quoting }[] = [];
  private at = 0;

  constructor(private readonly text: string) {}

  /** Reads up to the end, or past the character that closes a subshell or a substitution. */
  readCommands(closer?: ")" | "`"): void {
    let words: Word[] = [];
    let redirection: string | undefined;
    let isInTest = false;
    this.commands.push(words);
    while (this.at < this.text.length) {
      // Between [[ and ]], these characters are operators of the test.
      if (this.take(/[ \t]+|\\\n|#.*/y) || (isInTest && this.take(/[&|()<>\n]/y))) continue;
      if (closer && this.take(closer)) return;
      if (this.readHereDocumentStart(words)) continue;
      const [, operator] = this.take(/\d*(&?[<>]+[&|]?)(?!\()/y) ?? [];
      if (operator) redirection = operator;
      else if (this.take("((")) this.readArithmetic("))");
      else if (this.take("(")) this.readCommands(")");
      else if (this.take(/[;&|)\n]/y)) {
        if (this.text[this.at - 1] === "\n") this.readHereDocuments();
        words = [];
        this.commands.push(words);
      } else {
        const start = this.at;
        words.push(this.readWord(redirection, closer));
        const written = this.text.slice(start, this.at);
        isInTest = written === "[[" || (isInTest && written !== "]]");
        redirection = undefined;
      }
    }
  }

  private readWord(redirection: string | undefined, closer: string | undefined): Word {
    const word = { ...emptyWord(), redirection };
    if (this.take(/[<>]\(/y)) {
      // The command gets the name of a pipe in place of a process substitution.
      word.text = "/dev/fd/_";
      this.readCommands(")");
    }
    this.readText(word, "none", () => " \t\n;&|()<>".includes(this.next) || this.next === closer);
    if (redirection && !redirection.startsWith("<<"))
      for (const placeholder of word.placeholders) placeholder.isFileName = true;
    return word;
  }

  private get next(): string {
    return this.text[this.at] ?? "";
  }

  private take(wanted: string | RegExp): string[] | undefined {
    if (typeof wanted !== "string") wanted.lastIndex = this.at;
    const match =
      typeof wanted === "string" ? this.text.startsWith(wanted, this.at) && [wanted] : wanted.exec(this.text);
    if (match) this.at += match[0]?.length ?? 0;
    return match || undefined;
  }

  private readHereDocumentStart(words: Word[]): boolean {
    const [, quote, end] = this.take(/\d*<<-?[ \t]*(['"\\]?)([^\s'";&|<>()]+)['"]?/y) ?? [];
    if (end === undefined) return false;
    const word = { ...emptyWord(), redirection: "<<" };
    words.push(word);
    this.hereDocuments.push({ word, end, quoting: quote ? "literal" : "double" });
    return true;
  }

  private readHereDocuments(): void {
    for (const { word, end, quoting } of this.hereDocuments.splice(0)) {
      const lastLine = new RegExp(`(?<=\\n)\\t*${end.replace(/\W/g, "\\$&")}(?=\\n|$)`, "y");
      this.readText(word, quoting, () => this.take(lastLine) !== undefined);
    }
  }

  private readText(word: Word, quoting: Quoting, isEnd: () => unknown): void {
    const expands = quoting === "none" || quoting === "double";
    while (this.at < this.text.length && !isEnd()) {
      if (this.take("{}")) {
        const placeholder = { at: this.at - 2, inWord: word.text.length, quoting };
        this.placeholders.push(placeholder);
        word.placeholders.push(placeholder);
        word.text += "{}";
      } else if ((expands || quoting === "ansi") && this.take("\\")) {
        const [escaped = ""] = this.take(/./sy) ?? [];
        word.text += quoting === "none" || '$`"\\'.includes(escaped) ? escaped : `\\${escaped}`;
      } else if (
        !(quoting === "none" && this.readQuotes(word)) &&
        !(expands && this.readSubstitution(word))
      ) {
        word.text += this.text[this.at++];
      }
    }
  }

  private readQuotes(word: Word): boolean {
    const [opener] = this.take(/\$?'|"/y) ?? [];
    if (opener === undefined) return false;
    const quoting = opener === '"' ? "double" : opener === "'" ? "single" : "ansi";
    this.readText(word, quoting, () => this.take(opener.slice(-1)));
    return true;
  }

  private readSubstitution(word: Word): boolean {
    const earlier = this.placeholders.length;
    const [variable] = this.take(/\$\{\w+\}/y) ?? [];
    if (variable) {
      word.text += variable;
      return true;
    }
    if (this.take("$((")) this.readArithmetic("))");
    else if (this.take("$[")) this.readArithmetic("]");
    else if (this.take(/\$\{[#!]?\w+(\[|:(?![-=?+]))/y)) this.readArithmetic("}");
    else if (this.take("${")) this.readText(emptyWord(), "none", () => this.take("}"));
    else if (this.take("$(")) this.readCommands(")");
    else if (this.take("`")) this.readCommands("`");
    else return false;
    word.substituted.push(...this.valuesSince(earlier));
    word.text += "_";
    return true;
  }

  private readArithmetic(closer: string): void {
    const earlier = this.placeholders.length;
    const word = emptyWord();
    const isBalanced = (): boolean => word.text.split("(").length === word.text.split(")").length;
    this.readText(
      word,
      "double",
      () => this.text.startsWith(closer, this.at) && isBalanced() && this.take(closer),
    );
    for (const placeholder of this.valuesSince(earlier)) placeholder.isArithmetic = true;
  }

  private valuesSince(earlier: number): Placeholder[] {
    return this.placeholders.slice(earlier).filter(({ isFileName }) => !isFileName);
  }
}
