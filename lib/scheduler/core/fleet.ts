import { resolveConfig } from "../../config/resolve.js";
import type { Config, StoredConfig } from "../../model/config.js";
import type { Ledger } from "../../model/ledger.js";
import type { NodeLoad } from "../../model/load.js";
import { loadsOf } from "../../policy/placement/node-state.js";
import type { Services } from "./services.js";

/** The configuration and the machines, as the policies see them. */
export interface Fleet {
  config: Config;
  configVersion: number;
  nodes: NodeLoad[];
  ledgers: Ledger[];
  drainingClusters: string[];
}

/** First attempts come in bursts, and a choice made on a view this old is put right by the dispatcher. */
const RECENT_MS = 500;

const resolved = new WeakMap<Services, { version: number; config: Config }>();
const recent = new WeakMap<Services, { readAt: number; fleet: Promise<Fleet> }>();

export function configOf(services: Services, stored: StoredConfig | undefined): Config {
  const version = stored?.version ?? 0;
  const known = resolved.get(services);
  if (known?.version === version) return known.config;
  const config = resolveConfig(stored?.document ?? {}, services.defaultBackend);
  resolved.set(services, { version, config });
  return config;
}

export async function readFleet(services: Services): Promise<Fleet> {
  const { configs, ledgers, inbox } = services.store;
  return fleetOf(services, ...(await Promise.all([configs.get(), ledgers.all(), inbox.drainingClusters()])));
}

/** A view from the last moment, unless its configuration is older than the one that admitted the job. */
export async function recentFleet(services: Services, configVersion: number): Promise<Fleet> {
  const known = recent.get(services);
  const fresh =
    known && services.now() - known.readAt < RECENT_MS && (await known.fleet.catch(() => undefined));
  if (fresh && fresh.configVersion >= configVersion) return fresh;
  const fleet = readFleet(services);
  recent.set(services, { readAt: services.now(), fleet });
  return fleet;
}

export function fleetOf(
  services: Services,
  stored: StoredConfig | undefined,
  ledgers: Ledger[],
  drainingClusters: string[],
): Fleet {
  const config = configOf(services, stored);
  const nodes = loadsOf(config, ledgers, drainingClusters, services.now());
  return { config, configVersion: stored?.version ?? 0, nodes, ledgers, drainingClusters };
}
