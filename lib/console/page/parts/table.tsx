import type { ComponentChildren, VNode } from "preact";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** This may hold `number` and `grow`. A narrow window leaves out a `wide` column, and gives `row-title` a line. */
  class?: string;
}

interface TableProps<Row> {
  columns: Column<Row>[];
  rows: Row[];
  /** A stable key keeps the keyboard's focus in place while rows come and go. */
  keyOf: (row: Row) => string;
  /** With this, a narrow window shows each row as a card, so that no column is left out. */
  cards?: boolean;
}

export function Table<Row>({ columns, rows, keyOf, cards }: TableProps<Row>): VNode {
  return (
    <div class="scroll">
      <table class={cards ? "cards" : undefined}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} scope="col" class={column.class}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map((column) => (
                <td key={column.title} class={column.class} data-title={column.title}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
