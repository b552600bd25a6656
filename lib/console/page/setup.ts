import { type ComponentChildren, options } from "preact";
import { config } from "zod";
import { visible } from "../../model/visible.js";

// The page's Content-Security-Policy forbids the `eval` that zod would try as the model's schemas load.
config({ jitless: true });

function shown(children: ComponentChildren): ComponentChildren {
  if (typeof children === "string") return visible(children);
  return Array.isArray(children) ? children.map(shown) : children;
}

// Every element's text goes through here, so no view can hide a control character or let one reverse the text
// around it.
options.vnode = ({ type, props }) => {
  if (typeof type === "string") props.children = shown(props.children);
};
