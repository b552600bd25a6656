import { mentionedVariables } from "../../../formats/item-sources.js";
import { itemsOfLines, parseItems } from "../../../formats/items.js";
import { decodeText } from "../../../formats/text.js";
import { InputError, quote } from "../../../model/errors.js";
import type { TaskRef } from "../../../model/execution.js";
import type { FileStore, Manifest } from "../../../model/files.js";
import { StagingError } from "../../../model/files.js";
import { MAX_ITEM_BYTES } from "../../../model/input-limits.js";
import type { GroupSpec, JobSpec, RunTimeList } from "../../../model/job.js";
import { groupAt } from "../../../model/job.js";
import type { Progress } from "../../../model/progress.js";
import type { ListContent } from "../../../policy/admission/expansion.js";
import { expandGroup } from "../../../policy/admission/expansion.js";
import { hasSucceeded, stageOf } from "../../../policy/progress/progress.js";
import type { Services } from "../services.js";
import type { JobFileContext } from "./job-files.js";
import { storedJobContext } from "./job-files.js";

/**
 * Gives a group the tasks of its run-time lists. It checks the lists that are there, and returns undefined if one is
 * still to come. `outputsOf` returns null for a producer that was skipped, which gives no items.
 */
export async function expandFromLists(
  { spec, store, sources }: Pick<JobFileContext, "spec" | "store" | "sources">,
  position: number,
  outputsOf: (producer: number) => Promise<Manifest | null | undefined>,
): Promise<JobSpec | undefined> {
  const group = groupAt(spec, position);
  const contents: (ListContent | undefined)[] = [];
  for (const list of group.lists ?? []) {
    const outputs = await outputsOf(list.group);
    contents.push(
      outputs === null ? { items: [], lines: [] } : outputs && (await readList(store, outputs, list, group)),
    );
  }
  if (!contents.every((content) => content !== undefined)) return undefined;
  return expandGroup(spec, position, contents, { sources, schemes: store.schemes });
}

async function readList(
  store: FileStore,
  outputs: Manifest,
  list: RunTimeList,
  group: GroupSpec,
): Promise<ListContent> {
  const { file, axis, groupBy } = list;
  const entry = outputs.find(({ path, type }) => path === file && type !== "folder");
  if (!entry)
    throw new StagingError(`${file}, which lists the items of group ${quote(group.name)}, was not written`);
  const bytes = entry.bytes > MAX_ITEM_BYTES ? undefined : Buffer.from(await store.read(entry));
  try {
    const text = decodeText(file, bytes, MAX_ITEM_BYTES);
    if (axis !== undefined) return itemsOfLines(text);
    const content = parseItems(file, text, mentionedVariables([{ ...group, ...group.files }]), groupBy);
    const at = content.items.findIndex((item) => typeof item !== "string" && (item.size ?? 1) <= 0);
    if (at >= 0)
      throw new InputError([{ file, line: content.lines[at], message: "size must be a number above 0" }]);
    return content;
  } catch (error) {
    throw error instanceof InputError ? new StagingError(error.problems.slice(0, 1)) : error;
  }
}

/** Returns the outputs of a stored job's producer, in the form that `expandFromLists` takes. */
export async function producerOutputs(
  context: JobFileContext,
  progress: Progress,
  producer: number,
): Promise<Manifest | null | undefined> {
  const stage = stageOf(progress, { group: producer, index: 0 });
  if (stage === "skipped") return null;
  return hasSucceeded(stage) ? context.allOutputsOf(producer) : undefined;
}

/** Throws if the lists among a task's outputs would be refused, while a retry of that task can still fix them. */
export async function checkLists(
  services: Services,
  { job: id, group: producer }: TaskRef,
  readOutputs: () => Promise<Manifest>,
): Promise<void> {
  const { jobs } = services.store;
  const consumersIn = ({ groups }: JobSpec): number[] =>
    [...groups.keys()].filter((position) => groups[position]?.lists?.some(({ group }) => group === producer));
  const job = consumersIn(await jobs.spec(id)).length > 0 ? await jobs.get(id) : undefined;
  if (!job) return;
  const context = await storedJobContext(services, job, await jobs.wholeSpec(job));
  const outputsOf = async (group: number): Promise<Manifest | null | undefined> =>
    group === producer ? readOutputs() : producerOutputs(context, job.progress, group);
  let { spec } = context;
  for (const position of consumersIn(spec))
    spec = (await expandFromLists({ ...context, spec }, position, outputsOf)) ?? spec;
}
