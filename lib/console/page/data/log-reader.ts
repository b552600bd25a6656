import type { LogPage } from "../../../model/report.js";
import { plural } from "../../../model/units.js";

export interface Log {
  text: string;
  /** It is true if the page dropped the start of the log in order to stay quick. */
  shortened: boolean;
  complete: boolean;
}

const MAX_CHARACTERS = 200_000;

/** Puts an attempt's output together from its pages. A character may be split between two of them. */
export class LogReader {
  after?: string;
  private log: Log = { text: "", shortened: false, complete: false };
  private readonly decoder = new TextDecoder();

  add({ pieces, next, complete }: LogPage): Log {
    let { text } = this.log;
    for (const { cutBytes, data } of pieces) {
      if (cutBytes > 0) text += `${this.decoder.decode()}\n[${plural(cutBytes, "byte")} not kept]\n`;
      const bytes = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
      text += this.decoder.decode(bytes, { stream: true });
    }
    if (complete) text += this.decoder.decode();
    this.after = next;
    const shortened = this.log.shortened || text.length > MAX_CHARACTERS;
    this.log = { text: text.slice(-MAX_CHARACTERS).replaceAll("\r\n", "\n"), shortened, complete };
    return this.log;
  }
}
