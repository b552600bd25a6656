import type { Resources } from "../../model/resources.js";
import type { Column } from "../table.js";

/** Returns columns that show the booked amount and the capacity, as in `3/8`. */
export function loadColumns<Row extends { booked: Resources; capacity: Resources }>(): Column<Row>[] {
  const column = (title: string, dimension: keyof Resources, unit = 1): Column<Row> => ({
    title,
    align: "right",
    overflow: "keep",
    cell: ({ booked, capacity }) =>
      capacity[dimension] > 0 || booked[dimension] > 0
        ? [booked, capacity].map((amounts) => Number((amounts[dimension] / unit).toFixed(2))).join("/")
        : "",
  });
  return [column("CPUS", "cpus"), column("MEMORY GiB", "memoryMiB", 1024), column("GPUS", "gpus")];
}
