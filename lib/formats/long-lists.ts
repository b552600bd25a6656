import { InputError } from "../model/errors.js";
import { MAX_COMMAND_BYTES, MAX_GROUPS, MAX_TASKS, TOO_MANY_TASKS } from "../model/input-limits.js";
import { plural } from "../model/units.js";
import { positionAt } from "./text.js";

/** A comment, or else one of the two keys, up to the bracket or the first dash of its list. */
const LIST_STARTS = /(?<!\S)#.*|(?<![^\s{,])"?(groups|items)"? ?:\s*(?:&\w+\s+)?(?=\[|-\s)/g;
/** Quoted text and comments, or else a bracket, or a comma that an entry follows. */
const FLOW_MARKS =
  /(?<=[\s,:[{])(?:"(?:[^"\\]+|\\.)*"?|'(?:[^']+|'')*'?)|(?<!\S)#[^\n]*|([[\]{}]|,(?!\s*(?:#[^\n]*\n\s*)*\]))/gs;

/**
 * Refuses a job file whose lists are plainly too long, since parsing one costs a hundred times its size. Whatever
 * this misses, admission finds. A list shorter than the longest command is not counted, as it may be part of one.
 */
export function checkLongLists(file: string, text: string): void {
  const isChunked = text.includes("chunk");
  let items = 0;
  let itemsEnd = 0;
  let groupsEnd = 0;
  for (const { 0: opening, 1: key, index } of text.matchAll(LIST_STARTS)) {
    if (!key || index < (key === "items" ? itemsEnd : groupsEnd) || (key === "items" && isChunked)) continue;
    const start = index + opening.length;
    const { entries, end } = text[start] === "[" ? flowList(text, start) : blockList(text, start);
    if (key === "items") itemsEnd = end;
    else groupsEnd = end;
    if (end - start <= MAX_COMMAND_BYTES) continue;

    const refuse = (fault: string): InputError =>
      new InputError([{ file, ...positionAt(text, index), message: `the job ${fault}` }]);
    if (key === "groups" && entries > MAX_GROUPS)
      throw refuse(`is over the limit of ${plural(MAX_GROUPS, "group")}`);
    if (key === "items") items += entries;
    if (items > MAX_TASKS) throw refuse(TOO_MANY_TASKS);
  }
}

interface List {
  entries: number;
  end: number;
}

function flowList(text: string, start: number): List {
  let entries = 1;
  let depth = 0;
  FLOW_MARKS.lastIndex = start;
  for (const { 1: mark, index } of text.matchAll(FLOW_MARKS)) {
    if (mark === ",") entries += depth === 1 ? 1 : 0;
    else if (mark) depth += "[{".includes(mark) ? 1 : -1;
    if (depth === 0) return { entries, end: index };
  }
  // It is never closed, and the parser says so.
  return { entries: 0, end: text.length };
}

function blockList(text: string, start: number): List {
  const indent = /(?<=\n( *))/y;
  indent.lastIndex = start;
  const spaces = indent.exec(text)?.[1]?.length;
  if (spaces === undefined) return { entries: 0, end: start };

  let entries = 1;
  const lines = /\n( *)(-\s|[^\s#])/g;
  lines.lastIndex = start;
  for (const { 1: lead = "", 2: first = "", index } of text.matchAll(lines)) {
    if (lead.length > spaces) continue;
    if (lead.length < spaces || first.length === 1) return { entries, end: index };
    entries += 1;
  }
  return { entries, end: text.length };
}
