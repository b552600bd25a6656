import { dump } from "js-yaml";
import type { VNode } from "preact";
import { call } from "../data/api.js";
import { download } from "../data/download.js";
import { useLive } from "../data/live.js";
import { jobPath, useTitle } from "../location.js";
import { Facts, Panel, Pending } from "../parts/panel.js";

const MAX_CHARACTERS_SHOWN = 200_000;

export function JobFileView({ id }: { id: string }): VNode {
  const { value, refusal } = useLive(
    id,
    () => readJobFile(id),
    () => Number.POSITIVE_INFINITY,
  );
  useTitle(`${value?.name ?? id} as submitted`);
  if (!value) return <Pending refusal={refusal} />;
  const { name, folder, text } = value;
  const save = (
    <button type="button" onClick={() => download(`${name}.yaml`, [text])}>
      Download
    </button>
  );
  return (
    <>
      <div class="heading">
        <h1>
          <a href={jobPath(id)}>{name}</a> <span class="quiet">/</span> as submitted
        </h1>
      </div>
      {folder && <Facts inline of={{ Folder: <code>{folder}</code> }} />}
      <Panel title="Job file" aside={save}>
        <pre class="file">{text.slice(0, MAX_CHARACTERS_SHOWN)}</pre>
        {text.length > MAX_CHARACTERS_SHOWN && (
          <footer class="quiet">This is only the start. The download has all of it.</footer>
        )}
      </Panel>
    </>
  );
}

async function readJobFile(job: string): Promise<{ name: string; folder?: string; text: string }> {
  const [{ name }, { folder, json }] = await Promise.all([call("job", { job }), call("show", { job })]);
  return { name, folder, text: dump(JSON.parse(json.join("")), { noRefs: true, lineWidth: -1 }) };
}
