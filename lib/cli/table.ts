import { COLUMNS, clip, oneLine, paint, widthOf, wrap } from "./text.js";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => string | number | undefined;
  /** Numbers are aligned to the right even without this. */
  align?: "right";
  /** If the table is too wide, a column is cut, unless this keeps it whole or wraps it onto more lines. */
  overflow?: "keep" | "wrap";
}

const GAP = "  ";
const NARROWEST = 6;

/** Renders a table that fits 80 columns. A column that is empty in every row is left out. */
export function table<Row>(rows: readonly Row[], columns: readonly Column<Row>[]): string {
  const filled = columns
    .map(({ title, cell, align, overflow }) => {
      const values = rows.map(cell);
      const numeric = values.some((value) => typeof value === "number");
      const cells = values.map((value) => oneLine(value?.toLocaleString("en-US") ?? ""));
      const width = cells.reduce((widest, text) => Math.max(widest, widthOf(text)), widthOf(title));
      return {
        title,
        cells,
        width,
        right: numeric || align === "right",
        overflow: numeric ? "keep" : overflow,
      };
    })
    .filter(({ cells }) => cells.some(Boolean));

  let excess = filled.reduce((sum, { width }) => sum + width + GAP.length, -GAP.length) - COLUMNS;
  for (; excess > 0; excess--) {
    const [widest] = filled
      .filter(({ overflow, width }) => overflow !== "keep" && width > NARROWEST)
      .sort((a, b) => b.width - a.width);
    if (!widest) break;
    widest.width--;
  }

  const line = (textOf: (column: (typeof filled)[number]) => string): string => {
    const stacks = filled.map((column) =>
      (column.overflow === "wrap" ? wrap(textOf(column), "", column.width) : textOf(column)).split("\n"),
    );
    return Array.from({ length: Math.max(...stacks.map(({ length }) => length)) }, (_, level) =>
      filled
        .map(({ width, right }, at) => {
          const text = clip(stacks[at]?.[level] ?? "", width);
          const padding = " ".repeat(width - widthOf(text));
          return right ? padding + text : text + padding;
        })
        .join(GAP)
        .trimEnd(),
    ).join("\n");
  };
  const heading = line(({ title }) => title);
  return [paint("dim", heading), ...rows.map((_, row) => line(({ cells }) => cells[row] ?? ""))].join("\n");
}
