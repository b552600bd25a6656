import { InputError } from "../model/errors.js";

/** A heading such as `[Data]` may be quoted, and a spreadsheet pads it with empty cells. */
const HEADING = /^"?\[([^\]\n]+)\]"?[,;\t" ]*$/gm;
/** Versions 1 and 2 of Illumina's sheet list their samples under these headings. The first that matches is read. */
const DATA_HEADINGS = [/^data$/i, /^bclconvert_data$/i, /_data$/i];

/**
 * Returns the data section of a sample sheet that is divided by headings, or `undefined` for a plain table. The lines
 * before the section are left empty, so that the rest keep their numbers.
 */
export function dataSection(file: string, text: string): string | undefined {
  if (!/^(?:(?:#.*|sep=.|[,;\t ]*)\n){0,100}"?\[/.test(text)) return undefined;
  const headings = [...text.matchAll(HEADING)].map(({ 0: whole, 1: name = "", index }) => ({
    name,
    start: index,
    end: index + whole.length,
  }));
  const [data] = DATA_HEADINGS.flatMap((pattern) => headings.filter(({ name }) => pattern.test(name)));
  if (!data && headings.length < 2) return undefined;
  if (!data) {
    const names = headings.slice(0, 10).map(({ name }) => `[${name}]`);
    const message = `has the sections ${names.join(", ")}, but no [Data]: put the table in a file of its own`;
    throw new InputError([{ file, message }]);
  }
  const next = headings[headings.indexOf(data) + 1];
  return text.slice(0, data.end).replace(/.+/g, "") + text.slice(data.end, next?.start);
}
