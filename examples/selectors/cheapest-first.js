// Picks the cheapest cluster that has free capacity now. Prices come from the configuration.
function select({ task, clusters, properties }) {
  const prices = new Map(Object.entries(properties.pricePerCpuHour));
  const [cheapest] = clusters
    .filter(({ name, load }) => prices.has(name) && load.room > 0)
    .sort((a, b) => prices.get(a.name) - prices.get(b.name));
  if (!cheapest) return { rationale: "no priced cluster has room" };

  const hourly = prices.get(cheapest.name) * task.cpus;
  return { cluster: cheapest.name, rationale: `the cheapest with room, at ${hourly.toFixed(3)} an hour` };
}
