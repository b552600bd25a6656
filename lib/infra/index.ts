// `drover-scheduler` exports these names. Every one of them must be supported for ever.
export { Drover } from "./drover.js";
export type { DroverProps } from "./props.js";
