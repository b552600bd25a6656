export interface Figure {
  name: string;
  /** This is absent if it could not be measured. */
  value?: number;
  unit: string;
  target?: { atLeast: number } | { atMost: number };
  note?: string;
}

export interface Breakdown {
  title: string;
  columns: string[];
  rows: (string | number)[][];
}

export interface Findings {
  figures: Figure[];
  breakdowns?: Breakdown[];
}

export function verdictOf({ value, target }: Figure): "met" | "missed" | "not measured" | undefined {
  if (value === undefined) return "not measured";
  if (!target) return undefined;
  return ("atLeast" in target ? value >= target.atLeast : value <= target.atMost) ? "met" : "missed";
}

/** Keeps three significant digits, and every digit before the point. */
export function rounded(value: number): string {
  return value.toLocaleString("en-US", Math.abs(value) >= 100 ? WHOLE : SIGNIFICANT);
}
const WHOLE = { maximumFractionDigits: 0 };
const SIGNIFICANT = { maximumSignificantDigits: 3 };

export function resultsTable(figures: Figure[]): string {
  const rows = figures.map((figure) => {
    const { name, value, unit, target, note } = figure;
    const amount = (number: number): string =>
      unit === "$" ? `$${number.toFixed(2).replace(/\.00$/, "")}` : `${rounded(number)} ${unit}`;
    const bound =
      target &&
      ("atLeast" in target ? `at least ${amount(target.atLeast)}` : `at most ${amount(target.atMost)}`);
    return [name, value === undefined ? "" : amount(value), bound ?? "", verdictOf(figure) ?? "", note ?? ""];
  });
  return markdownTable(["Figure", "Result", "Target", "Verdict", "Notes"], rows);
}

export function markdownTable(columns: string[], rows: Breakdown["rows"]): string {
  const line = (cells: (string | number)[]): string =>
    `| ${cells.map((cell) => (typeof cell === "number" ? rounded(cell) : cell)).join(" | ")} |`;
  return [line(columns), `|${"---|".repeat(columns.length)}`, ...rows.map(line)].join("\n");
}

export function progress(text: string): void {
  process.stderr.write(`${text}\n`);
}
