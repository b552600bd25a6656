import type { VNode } from "preact";
import { shorten } from "../words.js";

const MAX_NAME_CHARACTERS = 120;

/** Shows a name or an item. Names often differ in any part, so a long one wraps, and only a huge one is shortened. */
export function Name({ text }: { text: string }): VNode {
  return (
    <span class="name" title={text}>
      {shorten(text, MAX_NAME_CHARACTERS)}
    </span>
  );
}

/** Shows one of Drover's own messages, which put commands in backticks. */
export function Message({ text }: { text: string }): VNode {
  return (
    <span>{text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part))}</span>
  );
}
