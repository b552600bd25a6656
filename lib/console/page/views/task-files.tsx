import type { VNode } from "preact";
import type { FileReport, TaskReport } from "../../../model/report.js";
import { formatMiB, MIB, plural } from "../../../model/units.js";
import { Panel } from "../parts/panel.js";
import { type Column, Table } from "../parts/table.js";
import { Name } from "../parts/text.js";

const MAX_ROWS = 200;
const DIGEST_CHARACTERS = 12;

const COLUMNS: Column<FileReport>[] = [
  { title: "Path", class: "grow", cell: ({ path }) => <Name text={path} /> },
  {
    title: "Size",
    class: "number",
    cell: ({ bytes }) => (bytes < MIB ? plural(bytes, "byte") : formatMiB(bytes / MIB)),
  },
  {
    title: "SHA-256",
    class: "wide",
    cell: ({ sha256 }) => (
      <code class="quiet" title={sha256}>
        {sha256.slice(0, DIGEST_CHARACTERS)}
      </code>
    ),
  },
];

export function TaskFiles({
  inputs = [],
  omittedInputs,
  files = [],
  omittedFiles,
}: TaskReport): VNode | null {
  if (inputs.length + files.length === 0) return null;
  return (
    <div class="pair loose files">
      {inputs.length > 0 && <FileList title="Inputs" files={inputs} omitted={omittedInputs} />}
      {files.length > 0 && <FileList title="Outputs" files={files} omitted={omittedFiles} />}
    </div>
  );
}

function FileList({
  title,
  files,
  omitted = 0,
}: {
  title: string;
  files: FileReport[];
  omitted?: number;
}): VNode {
  const rows = files.slice(0, MAX_ROWS);
  const total = files.length + omitted;
  const words = `${rows.length < total ? `The first ${rows.length} of ` : ""}${plural(total, "file")}`;
  return (
    <Panel title={title} aside={<span class="quiet">{words}</span>}>
      <Table columns={COLUMNS} rows={rows} keyOf={({ path }) => path} />
    </Panel>
  );
}
